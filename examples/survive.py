"""Data-parallel training that goes on when a worker is killed. Needs PyTorch 2.10 or later.

Start one process a rank, with RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT set. torchrun would
end the survivors itself. Rank 0 has the store, and must live.
"""

import argparse
import os
import signal
import time

import torch
import torch.distributed as dist
import tutti_ccl.torch

STEPS, PATIENCE_SECONDS = 60, 2


def find_the_dead(store: dist.Store, attempt: int) -> list[int]:
    """The living sign a list, and rank 0 says who has not. One that is too slow is left out."""
    store.set(f"{attempt}/{dist.get_rank()}", "lives")
    if dist.get_rank() == 0:
        time.sleep(PATIENCE_SECONDS)
        dead = (r for r in range(dist.get_world_size()) if not store.check([f"{attempt}/{r}"]))
        store.set(f"{attempt}/dead", " ".join(map(str, dead)))
    return [int(rank) for rank in store.get(f"{attempt}/dead").split()]


def agree(model: torch.nn.Module, step: int) -> int:
    """A call can succeed on one rank and fail on another, so all take rank 0's state."""
    state = [model.state_dict(), step]
    dist.broadcast_object_list(state, group_src=0)
    model.load_state_dict(state[0])
    return state[1]


def train_step(model: torch.nn.Linear) -> float:
    x = torch.randn(32, 4)
    model.zero_grad()
    loss = (model(x) - x.sum(1, keepdim=True)).square().mean()
    loss.backward()
    for parameter in model.parameters():
        dist.all_reduce(parameter.grad, dist.ReduceOp.AVG)
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    return loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kill", type=int, help="a rank that kills itself in step 10")
    victim = parser.parse_args().kill
    store, rank, size = next(dist.rendezvous("env://"))
    dist.init_process_group("tutti", store=store, rank=rank, world_size=size)
    model, step, attempt, agreed = torch.nn.Linear(4, 1), 0, 0, False
    while step < STEPS:
        if rank == victim and step == 10:
            os.kill(os.getpid(), signal.SIGKILL)
        try:
            if not agreed:
                step, agreed = agree(model, step), True
            loss, step = train_step(model), step + 1
        except tutti_ccl.PeerError as error:
            print(f"rank {rank} shrinks in step {step}: {error}", flush=True)
            dist.shrink_group(find_the_dead(store, attempt))
            attempt, agreed = attempt + 1, False
    place = f"rank {dist.get_rank()} of {dist.get_world_size()}"
    print(f"{place} ends with loss {loss:.6f} and weights {model.weight.sum():.9f}\n", end="")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
