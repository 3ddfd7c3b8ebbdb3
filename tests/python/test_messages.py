"""Tagged messages, and what keeps their requests safe."""

import gc
import math
import random
import signal
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tutti_ccl
from numpy.testing import assert_array_equal as assert_equal
from tutti_ccl import ANY_PEER, Communicator, Config

LONG = 300_000  # elements: such a message waits for its receive


@pytest.fixture(params=["shm", "tcp"])
def pair(request):
    a, b = Communicator.create_all(2, Config(transport=request.param))
    with a, b:
        yield a, b


def test_tags_match_out_of_order_and_shorter_messages_fit(pair):
    a, b = pair
    draw = random.Random(1)
    sent = [(draw.randrange(5), np.arange(draw.choice([0, 1, 500, LONG])) + i) for i in range(30)]
    sends = [a.isend(values, 1, tag) for tag, values in sent]
    for tag, values in sorted(sent, key=lambda message: -message[0]):
        room = np.full(LONG + 1, -1)
        assert b.irecv(room, 0, tag).wait() == (0, tag, len(values))
        assert_equal(room[: len(values)], values)
        assert room[len(values)] == -1
    assert [send.wait() for send in sends] == [(1, tag, len(values)) for tag, values in sent]


def test_any_peer_inside_a_group_with_the_highest_tag(comms):
    tag, room, arrived = 2**31 - 1, bytearray(3), {}
    with tutti_ccl.group():
        for comm in comms:
            comm.barrier()
            comm.isend(b"abc"[comm.rank :], 0, tag).wait()
    for _ in comms:
        info = comms[0].irecv(room, ANY_PEER, tag).wait()
        arrived[info.peer] = info.tag, room[: info.count]
    assert arrived == {0: (tag, b"abc"), 1: (tag, b"bc"), 2: (tag, b"c")}


def test_a_request_survives_timeouts_and_further_waits():
    a, b = Communicator.create_all(2, Config(timeout=0.5))
    room = bytearray(2)
    request = b.irecv(room, 0, 3)
    assert request.query() is None
    for timeout, text in (0, "0 s"), (0.01, "0.01 s"), (None, "0.5 s"):
        with pytest.raises(tutti_ccl.TimeoutError, match=f"from rank 0 with tag 3 .* {text}"):
            request.wait(timeout)
    with pytest.raises(BufferError):
        room.clear()
    a.isend(b"hi", 1, 3)
    assert request.wait(math.inf) == request.wait() == (0, 3, 2)
    request.cancel()
    assert (request.query(), room) == ((0, 3, 2), b"hi")
    room.clear()


def test_cancelling(pair):
    a, b = pair
    a.isend(np.zeros(LONG), 1).cancel()
    room = np.zeros(LONG)
    request = b.irecv(room, 0)
    request.cancel()
    request.cancel()
    with pytest.raises(tutti_ccl.UsageError, match="irecv from rank 0 with tag 0 was cancelled"):
        request.wait()
    a.isend(np.ones(2), 1)
    assert b.irecv(np.zeros(LONG), 0).wait().count == 2
    assert not room.any()


def test_dropped_requests_keep_their_buffers_until_they_are_over(pair):
    a, b = pair
    values, room = np.arange(LONG), np.zeros(LONG, int)
    buffers = weakref.ref(values), weakref.ref(room)
    a.isend(values, 1, 1)
    b.irecv(room, 0, 2)
    del values, room
    gc.collect()
    assert all(buffer() is not None for buffer in buffers)
    got = np.zeros(LONG, int)
    b.irecv(got, 0, 1).wait()
    assert_equal(got, np.arange(LONG))
    a.isend(got, 1, 2).wait()
    deadline = time.monotonic() + 30
    while any(buffer() is not None for buffer in buffers):
        assert time.monotonic() < deadline
        a.irecv(got, 1).cancel()  # a start frees what is over


@pytest.mark.parametrize("count", [1, LONG])
def test_closing_delivers_dropped_sends(pair, count):
    a, b = pair
    room = np.zeros(count, int)
    a.isend(np.arange(count) + 1, 1)
    closer = threading.Thread(target=a.close)
    closer.start()
    time.sleep(0.1)
    b.irecv(room, 0).wait()
    closer.join()
    assert_equal(room, np.arange(count) + 1)


@pytest.mark.parametrize("ending", ["pass", "comm.close()"])
def test_dropped_sends_arrive_though_the_program_ends(ending):
    program = f"""
        import time, tutti_ccl
        comm = tutti_ccl.Communicator.from_env()
        sizes = [5, 1 << 22] + [20000] * 300
        kept = comm.irecv(bytearray(8), tutti_ccl.ANY_PEER, 9)
        if comm.rank == 0:
            for size in sizes:
                comm.isend(b"x" * size, 1)
            {ending}
        else:
            time.sleep(0.3)
            rooms = [bytearray(size) for size in sizes]
            for room in rooms:
                comm.irecv(room, 0).wait()
            print(b"".join(rooms) == b"x" * sum(sizes))
        """
    command = [Path(sys.executable).parent / "tutti", "run", "-n", "2", sys.executable, "-c"]
    done = subprocess.run([*command, textwrap.dedent(program)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")


def test_requests_that_outlive_their_communicator(pair):
    a, b = pair
    requests = a.irecv(bytearray(1), ANY_PEER), a.isend(np.zeros(LONG), 1)
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(requests[0].wait)
        time.sleep(0.05)
        a.close()
    for call in waiter.result, requests[0].query, requests[1].wait:
        with pytest.raises(tutti_ccl.UsageError, match="outlived its communicator"):
            call()
    with pytest.raises(tutti_ccl.UsageError, match="closed"):
        a.isend(b"", 1)
    with pytest.raises(tutti_ccl.PeerError, match="rank 0"):
        b.irecv(bytearray(1), ANY_PEER, 1).wait()


def test_a_longer_message_fails_each_wait(pair):
    a, b = pair
    room = bytearray(4)
    request = b.irecv(memoryview(room)[:2], 0)
    a.isend(b"long", 1)
    for _ in range(2):
        with pytest.raises(tutti_ccl.MismatchError, match="longer"):
            request.wait()
    assert room == bytes(4)


def test_threads_on_one_request_agree_and_the_message_arrives_once(pair):
    a, b = pair
    draw = random.Random(2)
    with ThreadPoolExecutor(3) as pool:
        for tag in range(100):
            room = np.zeros(draw.choice([1, 10_000]), int)
            request = b.irecv(room, 0, tag)
            waiters = [pool.submit(request.wait) for _ in range(2)]
            canceller = pool.submit(request.cancel if draw.random() < 0.5 else request.wait)
            send = a.isend(np.full(len(room), tag + 1), 1, tag)
            canceller.result()
            if waiters[0].exception():
                assert all("cancelled" in str(waiter.exception()) for waiter in waiters)
                b.irecv(room, 0, tag).wait()
            else:
                assert [waiter.result() for waiter in waiters] == [(0, tag, len(room))] * 2
            send.wait()
            assert (room == tag + 1).all()


@pytest.fixture
def alarm():
    """Runs a signal's handler shortly."""
    before = signal.getsignal(signal.SIGALRM)

    def start(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)

    yield start
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def test_ctrl_c_ends_a_wait_and_leaves_the_request(comms, alarm):
    request, start = comms[0].irecv(bytearray(1), 1), time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        alarm(signal.default_int_handler)
        request.wait()
    assert time.monotonic() - start < 10
    comms[1].isend(b"x", 0)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(request.wait).result() == (1, 0, 1)


def test_a_signal_handler_closes_under_a_wait(comms, alarm):
    request = comms[0].irecv(bytearray(1), 1)
    alarm(lambda *_: comms[0].close())
    with pytest.raises(tutti_ccl.UsageError, match="outlived"):
        request.wait()
