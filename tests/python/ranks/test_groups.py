"""Handles, futures, sub-groups and failures."""

import os
import signal
import threading
import time
import weakref
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import tutti_ccl


def test_an_async_call_does_not_wait_for_other_ranks(rank, gloo):
    tensor = torch.ones(5)
    if rank != 0:
        dist.barrier(gloo)
    work = dist.all_reduce(tensor, async_op=True)
    doubled = work.get_future().then(lambda future: future.value()[0] * 2)
    if rank == 0:
        assert not work.is_completed() and not doubled.done()
        dist.barrier(gloo)
    assert (doubled.wait() == 8).all()
    assert work.is_completed() and work.result()[0] is tensor


def test_a_receive_holds_up_nothing_else(rank):
    inbox, tensor = torch.zeros(1), torch.ones(1)
    received = dist.irecv(inbox, rank ^ 1).get_future()
    dist.all_reduce(tensor)
    dist.all_reduce(tensor, async_op=True).get_future().wait()
    dist.send(tensor + rank, rank ^ 1)
    assert received.wait()[0] == 16 + (rank ^ 1)


def test_a_dropped_handle_keeps_its_tensor_for_as_long_as_needed(rank):
    kept = []
    for _ in range(20):
        tensor = torch.ones(1000)
        dist.all_reduce(tensor, async_op=True)
        kept.append(weakref.ref(tensor))
    del tensor
    for _ in range(12):
        dist.barrier()
    assert not any(reference() is not None for reference in kept[:-1])


def test_sub_groups(rank):
    three, lone = dist.new_group([0, 2, 3]), dist.new_group([1])
    pairs, _ = dist.new_subgroups(2)
    tensor = torch.tensor([10.0**rank])
    dist.all_reduce(tensor, group=lone if rank == 1 else three)
    assert tensor == (10 if rank == 1 else 1101)
    tensor.fill_(rank)
    dist.broadcast(tensor, src=rank | 1, group=pairs)
    assert tensor == rank | 1
    assert dist.get_backend(pairs) == "tutti" and pairs.rank() == rank % 2
    dist.destroy_process_group(pairs)
    with pytest.raises(tutti_ccl.UsageError, match="destroyed"):
        pairs.allreduce([tensor])


def test_a_name_can_be_used_again_in_one_store(rank):
    store = dist.PrefixStore("again", dist.distributed_c10d._get_default_store())
    for _ in range(3):
        if rank == 0:
            time.sleep(0.05)  # the others would find an old id
        group, tensor = tutti_ccl.torch._native().join(store, rank, [0, 1, 2, 3], 60), torch.ones(1)
        group.allreduce([tensor]).wait()
        assert tensor == 4


def test_refusals_leave_the_group_usable(rank):
    ones = torch.ones(4)
    for text, call in {
        "only works with ReduceOp.SUM": lambda: dist.all_reduce(
            ones.to_sparse(), dist.ReduceOp.MAX
        ),
        "tag": lambda: dist.isend(ones, rank ^ 1, tag=-1),
        "4 elements, but needs 16": lambda: dist.all_gather_into_tensor(ones.clone(), ones),
        "holds torch.int32": lambda: dist.reduce_scatter_tensor(torch.ones(1), ones.int()),
        "has 2 tensors": lambda: dist.all_gather([ones, ones], ones),
        "3 rows, which 4 ranks": lambda: dist.all_to_all_single(ones[:3], torch.ones(3)),
        "sizes make 8": lambda: dist.all_to_all_single(ones, ones.clone(), [2] * 4, [1] * 4),
        "float32": lambda: dist.all_reduce(ones[::2], dist.ReduceOp.BXOR, async_op=True),
        "out of range": lambda: dist.group.WORLD.send([ones], 9, 0),
    }.items():
        with pytest.raises(
            (tutti_ccl.ArgumentError, tutti_ccl.UnsupportedError), match=text
        ) as caught:
            call()
        assert isinstance(caught.value, dist.DistBackendError)
    dist.all_reduce(ones)
    assert (ones == 4).all()


def test_different_calls_are_an_error(rank):
    group = dist.new_group()
    dist.barrier()
    with pytest.raises(tutti_ccl.MismatchError):
        dist.all_reduce(torch.ones(2 if rank else 3), group=group)


def test_the_groups_timeout_reaches_handle_and_future(rank):
    dist.barrier()
    group = dist.new_group(timeout=timedelta(seconds=3))
    if rank != 3:
        work = dist.all_reduce(torch.ones(1), group=group, async_op=True)
        with pytest.raises(RuntimeError, match="rank 3"):
            work.get_future().wait()
        with pytest.raises(tutti_ccl.Error, match="rank 3"):
            work.wait()
        assert not work.is_success()
    dist.barrier()


def test_a_waits_timeout_leaves_the_call_running(rank, gloo):
    inbox, tensor = torch.zeros(1), torch.ones(1)
    if rank != 0:
        dist.barrier(gloo)
    works = [dist.all_reduce(tensor, async_op=True), dist.irecv(inbox, rank ^ 1)]
    if rank == 0:
        for work in works:
            with pytest.raises(tutti_ccl.TimeoutError, match="0.05 s"):
                work.wait(timedelta(seconds=0.05))
        dist.barrier(gloo)
    dist.send(torch.ones(1), rank ^ 1)
    assert all(work.wait() for work in works) and tensor == 4 and inbox == 1


def barrier_within(seconds, group):
    options = dist.BarrierOptions()
    options.timeout = timedelta(seconds=seconds)
    group.barrier(options).wait()


def test_a_call_and_a_group_can_have_another_timeout(rank):
    group, raise_timeout = dist.new_group(), dist.distributed_c10d._set_pg_timeout
    raise_timeout(timedelta(seconds=0.1), group)
    time.sleep(0.7 * (rank == 3))
    barrier_within(60, group)
    raise_timeout(timedelta(seconds=60), group)
    time.sleep(0.7 * (rank == 3))
    dist.barrier(group)
    if rank != 3:
        with pytest.raises(tutti_ccl.TimeoutError, match="after 0.2 s.*rank 3"):
            barrier_within(0.2, group)
    dist.barrier()


def test_ctrl_c_ends_a_wait(rank, gloo):
    def interrupt(action):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            action()

    group, tensor = dist.new_group(), torch.ones(1)
    if rank != 0:
        dist.barrier(gloo)
    work = dist.all_reduce(tensor, group=group, async_op=True)
    if rank == 0:
        interrupt(work.wait)
        interrupt(lambda: dist.recv(torch.zeros(1), 1, group))
        dist.barrier(gloo)
        assert dist.recv(inbox := torch.zeros(1), 1, group) == 1 and inbox == 1
    if rank == 1:
        dist.send(torch.ones(1), 0, group)
    assert work.wait() and tensor == 4
    if rank == 0:
        interrupt(lambda: dist.all_reduce(tensor, group=group))
    dist.barrier()
    with pytest.raises(tutti_ccl.Error, match="rank 0 was interrupted"):
        dist.barrier(group)


def test_another_thread_sends_during_a_barrier(rank):
    sender = threading.Timer(0.1, dist.send, (torch.ones(1), 1))
    if rank == 0:
        sender.start()
    if rank == 1:
        dist.recv(torch.zeros(1), 0)
    dist.barrier()
    if rank == 0:
        sender.join()


def test_a_monitored_barrier_names_who_is_missing(rank):
    group = dist.new_group()
    group.monitored_barrier(timedelta(seconds=60))
    if rank < 2:
        with pytest.raises(tutti_ccl.TimeoutError, match="Ranks 2, 3 failed"):
            group.monitored_barrier(timedelta(seconds=0.2), wait_all_ranks=True)
    dist.barrier()


def test_each_device_can_have_its_own_backend(rank):
    group = dist.new_group(backend="cpu:gloo,cuda:tutti")
    assert [group._get_backend(torch.device(d)).name() for d in ("cpu", "cuda")] == [
        "gloo",
        "tutti",
    ]


def test_split_and_shrink(rank):
    if not hasattr(dist, "shrink_group"):
        pytest.skip("this release of PyTorch cannot shrink")
    group, tensor = dist.new_group(), torch.tensor([10.0**rank])
    half = group.split_group([rank % 2, rank % 2 + 2], group_name=f"half{rank % 2}")
    half.allreduce([tensor]).wait()
    assert tensor == 101 * 10 ** (rank % 2) and half.rank() == rank // 2
    count = dist.distributed_c10d._world.group_count
    if rank != 1:
        rest = dist.shrink_group([1], group)
        dist.all_reduce(tensor, group=rest)
        assert tensor == 1212 and rest.size() == 3
    dist.distributed_c10d._world.group_count = count  # names later groups, and rank 1 is still here
    dist.barrier()


def test_destroying_does_not_wait_for_a_message_that_never_comes(rank):
    group = dist.new_group()
    dist.barrier()
    work = dist.irecv(torch.ones(1), rank ^ 1, group)
    dist.barrier()
    dist.destroy_process_group(group)
    with pytest.raises((tutti_ccl.AbortedError, tutti_ccl.PeerError)):
        work.wait()
