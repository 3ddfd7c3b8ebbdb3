"""The CUDA path, on the stand-in driver. PyTorch's CPU build has no CUDA streams or tensors, so
c10_cuda.cpp supplies them. They have no kernels, and so cannot stage a tensor."""

import ctypes
import os
import time
from ctypes import byref, c_size_t, c_void_p
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import tutti_ccl.torch

DRIVER, C10 = ctypes.CDLL("libcuda.so.1", os.RTLD_GLOBAL), ctypes.PyDLL("libc10_cuda.so")
C10.wrap.restype, C10.current_stream.restype = ctypes.py_object, c_void_p
COUNT = 100_000  # more than a queue holds, so a send must wait for its receive
BYTES, NOT_READY = c_size_t(4 * COUNT), 600


def cu(name, *arguments):
    if status := DRIVER[f"cu{name}"](*arguments):
        raise torch.AcceleratorError(f"cu{name} returned {status}")


def made_by(name, *arguments):
    made = c_void_p()
    cu(name, byref(made), *arguments)
    return made


def full(value):
    memory, host = made_by("MemAlloc_v2", BYTES), torch.full([COUNT], float(value))
    cu("MemcpyAsync", memory, c_void_p(host.data_ptr()), BYTES, stream)
    cu("StreamSynchronize", stream)
    return C10.wrap(memory, COUNT)


def values(tensor):
    host = torch.empty(COUNT)
    cu("MemcpyAsync", c_void_p(host.data_ptr()), c_void_p(tensor.data_ptr()), BYTES, stream)
    cu("StreamSynchronize", stream)
    return host.unique().tolist()


def is_held():
    return DRIVER.cuStreamQuery(stream) == NOT_READY


dist.init_process_group("tutti", timeout=timedelta(seconds=30))
other, rank = dist.new_group(timeout=timedelta(seconds=30)), dist.get_rank()
cu("Init", 0)
cu("CtxPushCurrent_v2", made_by("DevicePrimaryCtxRetain", rank))
C10.install(rank)
stream = c_void_p(C10.current_stream())

x = full(rank + 1)
dist.all_reduce(x)
dist.all_reduce(x, group=other)
assert values(x) == [6] and C10.was_last_used_in(stream)

# Rank 0's current stream is held up. The second call must start after it, and end before the copy.
time.sleep(0.2 * rank)
dist.all_reduce(x)
work = dist.all_reduce(x, group=other, async_op=True)
work.wait()
assert values(x) == [24] and not C10.was_last_used_in(stream)
doubled = (
    dist.all_reduce(x, async_op=True).get_future().then(lambda f: dist.all_reduce(f.value()[0]))
)
doubled.wait()
dist.barrier()
assert values(x) == [96]

# Nothing that follows a capture may touch its events.
cu("StreamBeginCapture_v2", stream, 0)
dist.all_reduce(x)
work = dist.all_reduce(x, async_op=True)
work.wait()
cu("StreamEndCapture", stream, byref(graph := c_void_p()))
replay = made_by("GraphInstantiateWithFlags", graph, c_size_t(0))
for _ in range(2):
    cu("GraphLaunch", replay, stream)
assert work.wait(timedelta(seconds=1)) and values(x) == [96 * 16]
dist.barrier()

x, inbox = full(rank + 7), full(0)
exchange = [dist.P2POp(dist.irecv, inbox, 1 - rank), dist.P2POp(dist.isend, x, 1 - rank)]
for work in dist.batch_isend_irecv(exchange):
    work.wait()
assert values(inbox) == [8 - rank]

exchange = [dist.P2POp(op, torch.ones(1), 1 - rank) for op in (dist.irecv, dist.isend)]
assert [work.wait() for work in dist.batch_isend_irecv(exchange)] == [True, True]

# A lone receive does not hold up the group's collectives.
if rank == 0:
    dist.recv(inbox, 1)
    work = dist.irecv(inbox, 1)
    dist.all_reduce(x)
    work.wait()
    assert values(inbox) == [15]
else:
    dist.send(x, 0)
    dist.all_reduce(x)
    dist.send(x, 0)
values(x)
dist.barrier()


def fail_a_call(group):
    """Rank 1's call is in its stream when rank 0 aborts. Returns its handle."""
    dist.all_reduce(x, group=group)
    values(x)
    work = dist.all_reduce(x, group=group, async_op=True) if rank == 1 else None
    dist.barrier()
    if rank == 0:
        group.abort()
    return work


# A wait with a timeout raises at once, and the stream stays held until the group is destroyed.
native = tutti_ccl.torch._native()
if work := fail_a_call(other):
    with pytest.raises(tutti_ccl.PeerError, match="rank 0 aborted"):
        work.wait(timedelta(seconds=20))
    native.set_grace(0.01)
    time.sleep(0.5)
    assert is_held()
    dist.destroy_process_group(other)
    values(x)
native.set_grace(60)
dist.barrier()

# Destroying a group does not let a program go on that has met no error.
unheard = dist.new_group(timeout=timedelta(seconds=30))
if work := fail_a_call(unheard):
    while not work.is_completed():
        time.sleep(0.01)
    with pytest.raises(tutti_ccl.PeerError, match="rank 0 aborted"):
        unheard.shutdown()
    assert is_held()
    unheard.abort()
    values(x)
dist.barrier()

# One that only waits for the stream gets an error from that.
unheard, began = dist.new_group(timeout=timedelta(seconds=300)), time.monotonic()
native.set_grace(0.2)
if work := fail_a_call(unheard):
    while not work.is_completed():
        time.sleep(0.01)
    with pytest.raises(RuntimeError, match="tutti: rank 0 aborted"):
        values(x)
    assert time.monotonic() - began < 20
dist.all_reduce(torch.ones(1))
print(f"rank {rank} is done")
