"""One rank of experts.py in PyTorch. Rank 0 prints the median seconds of each way and call."""

import json
import os
import statistics
import sys
import time

import torch
import torch.distributed as dist
from tutti_ccl.torch import Experts

EXPERTS, TOP, HIDDEN, TOKENS, ROUNDS = 256, 8, 7168, 128, 15


class OverGloo:
    """As in Megatron: counts, a row for each choice, and a sort by expert on each side."""

    def __init__(self):
        self.group, self.size = dist.new_group(backend="gloo"), dist.get_world_size()

    def exchange(self, rows, sent, received):
        out = rows.new_empty(sum(received), HIDDEN)
        dist.all_to_all_single(out, rows, received, sent, self.group)
        return out

    def dispatch(self, tokens, choices):
        self.order = choices.flatten().argsort(stable=True)
        wanted = choices.flatten().bincount(minlength=EXPERTS)
        dist.all_to_all_single(coming := torch.empty_like(wanted), wanted, group=self.group)
        self.sent, self.received = (n.view(self.size, -1).sum(1).tolist() for n in (wanted, coming))
        rows = self.exchange(tokens.index_select(0, self.order // TOP), self.sent, self.received)
        local = torch.arange(EXPERTS) % (EXPERTS // self.size)
        self.sorting = local.repeat_interleave(coming).argsort(stable=True)
        self.rows = rows.index_select(0, self.sorting)

    def combine(self, weights):
        rows = self.rows.index_select(0, self.sorting.argsort())
        back = self.exchange(rows, self.received, self.sent)
        places = self.order.argsort().view(TOKENS, TOP)
        factors = weights.to(back.dtype)
        return torch.nn.functional.embedding_bag(
            places, back, mode="sum", per_sample_weights=factors
        )


class OverTutti:
    def __init__(self, reuses):
        self.experts = Experts(EXPERTS, TOP, HIDDEN, TOKENS)
        self.out = torch.empty(self.experts.shape, dtype=torch.bfloat16) if reuses else None

    def dispatch(self, tokens, choices):
        self.rows, _, self.routing, _ = self.experts.dispatch(tokens, choices, out=self.out)

    def combine(self, weights):
        return self.experts.combine(self.rows, weights, self.routing)


def timed(times, call, *arguments):
    dist.barrier()
    began = time.perf_counter()
    result = call(*arguments)
    dist.barrier()
    times.append(time.perf_counter() - began)
    return result


def main():
    rank, size = int(os.environ["TUTTI_RANK"]), int(os.environ["TUTTI_NRANKS"])
    dist.init_process_group("tutti", sys.argv[1], rank=rank, world_size=size)
    torch.manual_seed(rank)
    ways = {"gloo": OverGloo(), "tutti": OverTutti(False), "tutti, out=": OverTutti(True)}
    times = {name: ([], []) for name in ways}
    for _ in range(ROUNDS):
        choices, weights = (
            torch.rand(TOKENS, EXPERTS).topk(TOP)[1],
            torch.full((TOKENS, TOP), 1 / TOP),
        )
        for name, way in ways.items():
            tokens = torch.randint(16, (TOKENS, HIDDEN), dtype=torch.bfloat16)
            timed(times[name][0], way.dispatch, tokens, choices)
            assert timed(times[name][1], way.combine, weights).equal(tokens), f"{name} is wrong"
    if rank == 0:
        print(json.dumps({name: list(map(statistics.median, t)) for name, t in times.items()}))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
