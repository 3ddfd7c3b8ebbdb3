"""One rank of pytorch.py. Rank 0 prints a line of JSON for each measurement."""

import json
import os
import sys
import time
from functools import partial

import torch
import torch.distributed as dist
import torch.testing._internal.distributed.fake_pg
import tutti_ccl.torch  # noqa: F401

ALLREDUCE_TURN_SECONDS, STEP_TURN_SECONDS = 0.04, 0.6


def seconds(call, repeats, prepare):
    """A call's mean time on the slowest rank."""
    dist.barrier()
    spent = 0
    for _ in range(repeats):
        prepare()
        began = time.perf_counter()
        call()
        spent += time.perf_counter() - began
    taken = torch.tensor(spent / repeats)
    dist.all_reduce(taken, dist.ReduceOp.MAX)
    return taken.item()


def compare(size, calls, rounds, prepare=lambda: None):
    turn, least = (ALLREDUCE_TURN_SECONDS, 3) if size else (STEP_TURN_SECONDS, 1)
    repeats = {
        name: int(turn / seconds(call, least, prepare)) + least for name, call in calls.items()
    }
    result = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            result[name].append(seconds(call, repeats[name], prepare))
    report({"bytes": size, **result})


def report(line):
    if dist.get_rank() == 0:
        print(json.dumps(line), flush=True)


def measure_allreduce(groups, size, rounds):
    tensor, ranks = torch.empty(size // 4), dist.get_world_size()
    calls = {name: partial(dist.all_reduce, tensor, group=group) for name, group in groups.items()}
    for name, call in calls.items():
        tensor.fill_(dist.get_rank())
        call()
        assert (tensor == ranks * (ranks - 1) // 2).all(), f"{name}'s sum is wrong"
    if size == 64 and ranks == 2:
        calls["fake"] = partial(dist.all_reduce, tensor, group=dist.new_group(backend="fake"))
    compare(size, calls, rounds, partial(tensor.fill_, 1))


def trainer(group):
    layers = [part for _ in range(6) for part in (torch.nn.Linear(2048, 2048), torch.nn.ReLU())]
    model = torch.nn.parallel.DistributedDataParallel(
        torch.nn.Sequential(*layers), process_group=group
    )
    optimizer, batch = torch.optim.SGD(model.parameters(), lr=1e-3), torch.randn(8, 2048)

    def step():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    step()  # the next one rebuilds the buckets, and only sets the number of repeats
    return step


def main():
    plan = json.loads(sys.argv[1])
    rank, size = int(os.environ["TUTTI_RANK"]), int(os.environ["TUTTI_NRANKS"])
    dist.init_process_group("tutti", plan["store"], rank=rank, world_size=size)
    groups = {"gloo": dist.new_group(backend="gloo"), "tutti": dist.group.WORLD}
    report({"torch": torch.__version__})
    for size in plan["sizes"]:
        measure_allreduce(groups, size, plan["rounds"])
    if plan["step"]:
        compare(0, {name: trainer(group) for name, group in groups.items()}, plan["rounds"])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
