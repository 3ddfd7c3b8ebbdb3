"""The calls on buffers, with all ranks in this process."""

import array
import ctypes
import gc
import mmap
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tutti_ccl
from numpy.testing import assert_array_equal as assert_equal

COUNTS = [2, 0, 5]


def on_threads(comms, rank_main):
    """The calls block, so this ends only if they release the GIL."""

    def guarded(comm):
        with comm:
            rank_main(comm)

    with ThreadPoolExecutor(len(comms)) as pool:
        errors = [future.exception() for future in [pool.submit(guarded, c) for c in comms]]
    for error in sorted(filter(None, errors), key=lambda e: isinstance(e, tutti_ccl.PeerError)):
        raise error


def values(rank, count, dtype="int64"):
    return ((np.arange(count) * 7 + rank * 3) % 5 + 1 + rank).astype(dtype)


def everyones(count, dtype="int64"):
    return np.stack([values(rank, count, dtype) for rank in range(3)])


@pytest.mark.parametrize("dtype", [kind + size for kind in "iuf" for size in "248"] + ["i1", "u1"])
def test_each_type_and_operator(comms, dtype):
    folds = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
    if dtype[0] != "f":
        folds |= {"band": np.bitwise_and, "bor": np.bitwise_or, "bxor": np.bitwise_xor}
    inputs = everyones(37, dtype)
    inputs[1] = -inputs[1]  # which tells signed from unsigned

    def rank_main(comm):
        result = np.empty(37, dtype)
        for op, fold in folds.items():
            comm.allreduce(inputs[comm.rank], result, op=op)
            assert_equal(result, fold.reduce(inputs, dtype=dtype))
        result[:] = 3 * comm.rank
        comm.allreduce(result, op="avg")
        assert_equal(result, 3)

    on_threads(comms, rank_main)


def test_rooted_calls(comms):
    def rank_main(comm):
        mine, root = values(comm.rank, 6), comm.rank == 1
        total = mine.copy()
        comm.reduce(total, root=1)
        assert_equal(total, everyones(6).sum(0) if root else mine)
        comm.reduce(mine, total if root else None, root=1, op="max")
        assert_equal(total, everyones(6).max(0) if root else mine)
        whole, part = np.zeros((3, 6), "int64") if root else None, np.zeros(6, "int64")
        comm.gather(mine, whole, root=1)
        assert not root or (whole == everyones(6)).all()
        comm.scatter(whole, part, root=1)
        assert_equal(part, mine)
        comm.broadcast(part, root=2)
        assert_equal(part, values(2, 6))
        comm.barrier()

    on_threads(comms, rank_main)


def test_calls_with_blocks_in_and_out_of_place(comms):
    def rank_main(comm):
        rank, whole, part = comm.rank, np.zeros((3, 4), "int64"), np.zeros(4, "int64")
        comm.allgather(values(rank, 4), whole)
        assert_equal(whole, everyones(4))
        whole[:] = values(rank, 4) * 2
        comm.allgather(None, whole)
        assert_equal(whole, everyones(4) * 2)
        blocks = everyones(12).reshape(3, 3, 4)
        comm.reduce_scatter(blocks[rank], part)
        assert_equal(part, blocks.sum(0)[rank])
        comm.alltoall(blocks[rank], whole)
        assert_equal(whole, blocks[:, rank])
        comm.alltoall(whole)
        assert_equal(whole, blocks[rank])
        comm.reduce_scatter(whole)
        assert_equal(whole[rank], part)

    on_threads(comms, rank_main)


def test_per_rank_counts(comms):
    joined = np.concatenate([values(rank, count) for rank, count in enumerate(COUNTS)])

    def rank_main(comm):
        rank, whole = comm.rank, np.zeros(7, "int64")
        mine, part = values(rank, COUNTS[rank]), np.zeros(COUNTS[rank], "int64")
        comm.allgather(mine, whole, counts=np.array(COUNTS))
        assert_equal(whole, joined)
        comm.reduce_scatter(whole, part, counts=COUNTS)
        assert_equal(part, 3 * mine)
        comm.gather(part, whole, root=2, counts=COUNTS)
        assert_equal(whole, joined * (3 if rank == 2 else 1))
        comm.scatter(joined, part, root=0, counts=COUNTS)
        assert_equal(part, mine)
        received = np.zeros((3, COUNTS[rank]), "int64")
        comm.alltoall(joined + rank, received, send_counts=COUNTS)
        assert_equal(received, mine + np.arange(3)[:, None])

    on_threads(comms, rank_main)


def test_other_buffers(comms):
    def rank_main(comm):
        text = bytearray(6)
        comm.allgather(b"%d," % comm.rank, text)
        assert text == b"0,1,2,"
        for numbers in (array.array("d", [comm.rank]), (ctypes.c_int * 1)(comm.rank)):
            comm.allreduce(numbers)
            assert numbers[0] == 3
        scalar, flags = np.array(comm.rank, "f4"), np.arange(4) == comm.rank
        comm.allreduce(scalar)
        comm.allreduce(flags)
        comm.allreduce(np.zeros((0, 3)))
        assert scalar == 3 and list(flags) == [True, True, True, False]
        with mmap.mmap(-1, 4) as mapped:
            mapped[:] = b"\x80\x3f" * 2  # 1.0
            comm.allreduce(mapped, dtype="bfloat16")
            assert mapped[:] == b"\x40\x40" * 2  # 3.0
        waves = np.full(2, 1 + 2j)
        comm.allreduce(waves, dtype="float64")
        assert_equal(waves, 3 + 6j)

    on_threads(comms, rank_main)


def test_one_thread_drives_a_ring_in_a_group(comms):
    received = np.zeros((3, 50_000), "int64")
    with tutti_ccl.group():
        for comm in comms:
            with tutti_ccl.group():
                comm.send(values(comm.rank, 50_000), (comm.rank + 1) % 3)  # a temporary
            comm.recv(received[comm.rank], (comm.rank - 1) % 3)
        assert not received.any()
    assert_equal(received, np.roll(everyones(50_000), 1, 0))


def test_a_group_that_raises_runs_nothing(comms):
    ones = np.ones((3, 4))
    with pytest.raises(KeyError), tutti_ccl.group():
        for comm in comms:
            comm.allreduce(ones[comm.rank])
        raise KeyError
    assert_equal(ones, 1)
    on_threads(comms, lambda comm: comm.allreduce(ones[comm.rank]))
    assert_equal(ones, 3)


def test_a_stream_uses_the_buffer_itself_and_keeps_it(comms):
    stream, message, inbox = tutti_ccl.Stream(), np.zeros(8, "uint8"), bytearray(8)
    comms[0].recv(bytearray(0), 1, stream=stream)  # holds up the stream
    comms[0].send(message, 1, stream=stream)
    comms[0].recv(inbox, 1, stream=stream)
    message[:] = 7  # a copy would have missed this
    alive = weakref.ref(message)
    del message
    assert not stream.query() and alive() is not None
    with pytest.raises(BufferError):
        inbox.clear()
    received = bytearray(8)
    comms[1].send(b"", 0)
    comms[1].recv(received, 0)
    comms[1].send(b"answered", 0)
    stream.wait()
    assert received == bytes([7] * 8) and inbox == b"answered"
    assert stream.query() and alive() is None


def test_allocated_memory_outlives_its_communicator(comms):
    arrays = [np.frombuffer(comm.alloc(1 << 20), "float32") for comm in comms]

    def rank_main(comm):
        arrays[comm.rank][:] = comm.rank
        comm.allreduce(arrays[comm.rank])

    on_threads(comms, rank_main)
    gc.collect()
    assert_equal(arrays, 3)


@pytest.mark.parametrize("orders", ["CC", "FC", "CF"])
def test_fused_matmuls(comms, orders):
    a, b = everyones(30, "f4").reshape(3, 6, 5), everyones(20, "f4").reshape(3, 5, 4)
    bias = values(0, 4, "f4")

    def rank_main(comm):
        mine = np.array(a[comm.rank], order=orders[0]), np.array(b[comm.rank], order=orders[1])
        total, part, stacked = (np.zeros((rows, 4), "f4") for rows in (6, 2, 18))
        comm.matmul_allreduce(*mine, total, bias=bias)
        assert_equal(total, (a @ b).sum(0) + bias)
        comm.matmul_reduce_scatter(*mine, part)
        assert_equal(part, np.split((a @ b).sum(0), 3)[comm.rank])
        comm.allgather_matmul(*mine, stacked)
        assert_equal(stacked, a.reshape(18, 5) @ b[comm.rank])

    on_threads(comms, rank_main)


def test_split(comms):
    def rank_main(comm):
        child = comm.split(None if comm.rank == 1 else 5, -comm.rank)
        if comm.rank == 1:
            assert child is None
            return
        members = np.zeros(2, "int64")
        child.allgather(np.array(comm.rank), members)
        assert list(members) == [2, 0] and (child.rank, child.size) == (1 - comm.rank // 2, 2)

    on_threads(comms, rank_main)


def test_an_id_and_a_config():
    id, config = (
        tutti_ccl.create_id(),
        tutti_ccl.Config(algorithm="allreduce:ring", transport="tcp"),
    )
    with ThreadPoolExecutor(2) as pool:
        comms = list(pool.map(lambda rank: tutti_ccl.Communicator(id, 2, rank, config), [0, 1]))
    assert [(comm.rank, comm.size) for comm in comms] == [(0, 2), (1, 2)]
    assert "ring" in comms[0].explain("allreduce", 64)


def test_growing(comms):
    id = tutti_ccl.create_id()

    def total(rank):
        if rank < 3:
            larger = comms[rank].grow(4, None if rank else id)
        else:
            larger = tutti_ccl.Communicator(id, 4, rank)
        larger.allreduce(values := np.array([10**larger.rank]))
        return values[0]

    with ThreadPoolExecutor(4) as ranks:
        assert list(ranks.map(total, range(4))) == [1111] * 4
