"""Collectives that are made in futures' callbacks."""

import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import tutti_ccl
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook


def summed(value, group=None):
    return dist.all_reduce(torch.tensor([float(value)]), group=group, async_op=True).get_future()


@pytest.mark.parametrize("other_group", [False, True])
def test_they_match_by_parent_and_position(rank, other_group):
    """Rank 0 runs the callbacks at once, since it waits first. The others run them in any order."""
    group = dist.new_group() if other_group else None

    def callback(place):
        def run(future):
            time.sleep(0.01 * ((place * rank) % 3))
            first = summed(future.value()[0].item() + 100, group)
            tensor = torch.tensor([1000.0 * place])
            dist.all_reduce(tensor, group=group)
            return first.wait()[0] + tensor

        return run

    def chained(future):
        return summed(future.value()[0].value().item(), group).wait()[0].item()

    futures = []
    for place in range(6):
        future = summed(place)
        if rank == 0:
            future.wait()
            future.add_done_callback(lambda _: None)
        middle = future.then(callback(place))
        futures.append(torch.futures.collect_all([middle]).then(chained))
    expected = [4 * (4 * (4 * place + 100) + 4000 * place) for place in range(6)]
    assert [future.wait() for future in futures] == expected


def test_one_that_blocks_holds_up_no_call_and_no_other(rank, gloo):
    if rank != 0:
        dist.barrier(gloo)
    first, second, released = summed(1), summed(2), threading.Event()
    if rank == 0:
        blocked = first.then(lambda _: released.wait(60))
        second.then(lambda _: released.set())
        dist.barrier(gloo)
        assert blocked.wait()
    assert second.wait()[0] == 8


def test_one_that_some_ranks_lack_is_an_error(rank):
    group = dist.new_group()
    dist.barrier()
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=0.5), group)
    future = summed(1)
    if rank == 2:
        with pytest.raises(RuntimeError, match="not all ranks made in the same callback"):
            future.then(lambda _: summed(1, group).wait()).wait()
    dist.barrier()


def test_one_after_a_message_must_not_race(rank):
    group = dist.new_group()
    if rank == 0:
        future = dist.irecv(torch.ones(1), 1).get_future().then(lambda _: summed(1, group))
        summed(1, group)
    dist.barrier()
    if rank == 1:
        dist.send(torch.ones(1), 0)
    if rank == 0:
        with pytest.raises(RuntimeError, match="races with"):
            future.wait()
    dist.barrier()


def test_one_without_a_name_must_not_race(rank, gloo):
    def late(group, then_another):
        if rank != 0:
            dist.barrier(gloo)
            summed(1, group)
            return summed(1, group)
        own = torch.futures.Future()
        summed(1, group).then(lambda _: own.set_result(None))
        future = own.then(lambda _: summed(1, group).wait())
        if then_another:
            summed(1, group)
        dist.barrier(gloo)
        return future

    assert late(dist.new_group(), False).wait()[0] == 4
    future = late(group := dist.new_group(), True)
    if rank == 0:
        with pytest.raises(RuntimeError, match="races with the program's later ones"):
            future.wait()
        with pytest.raises(tutti_ccl.AbortedError):
            dist.barrier(group)
    dist.barrier()


def test_power_sgd_keeps_the_replicas_equal(rank):
    torch.manual_seed(0)
    layers = nn.Sequential(*(nn.Linear(16, 16, bias=False) for _ in range(6)))
    model = nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.0009)
    state = powerSGD_hook.PowerSGDState(None, 2, start_powerSGD_iter=2, min_compression_rate=0.5)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(rank)
    for _ in range(12):
        optimizer.zero_grad()
        (model(torch.randn(8, 16)) - 1).square().mean().backward()
        optimizer.step()
    mine = nn.utils.parameters_to_vector(model.parameters()).detach()
    everyones = [torch.empty_like(mine) for _ in range(4)]
    dist.all_gather(everyones, mine)
    assert len(state.error_dict) == 6 and all(theirs.equal(mine) for theirs in everyones)


def test_a_wait_returns_after_the_callbacks(rank):
    for _ in range(20):
        tensor = torch.ones(1)
        work = dist.all_reduce(tensor, async_op=True)
        if rank == 0:
            work.get_future().add_done_callback(lambda _, work=work: work.wait())
        future = work.get_future().then(lambda f: summed(f.value()[0].div_(4).item()).wait())
        work.wait()
        assert tensor == 1 and future.value()[0] == 4


def test_parents_of_other_groups(rank):
    """Two of all ranks, and then pairs, of which one is a call ahead."""
    first, second, target = (dist.new_group() for _ in range(3))
    pair, _ = dist.new_subgroups(2)
    if rank < 2:
        dist.barrier(pair)

    def after(parent, value, delay):
        def run(_):
            time.sleep(delay)
            if rank < 2 and parent is first:
                dist.barrier(pair)
            return summed(value, target).wait()[0].item()

        return summed(0, parent).then(run)

    for parents in ((first, second), (pair, pair)):
        futures = [after(parents[i], 100**i, 0.05 * (rank % 2 == i)) for i in range(2)]
        assert [future.wait() for future in futures] == [4, 400]
