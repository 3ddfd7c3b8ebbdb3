from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tutti_ccl


def on_each(comms, body):
    with ThreadPoolExecutor(len(comms)) as ranks:
        return list(ranks.map(body, comms))


def test_put_signal_and_get(comms):
    def pass_on(comm):
        own = np.frombuffer(comm.alloc(16), "int64")
        own[:] = comm.rank, -1
        after, stream = (comm.rank + 1) % 3, tutti_ccl.Stream()
        with comm.window(own) as window:
            window.put(np.array([10 + comm.rank]), after, 8, stream=stream)
            comm.signal(after, stream=stream)
            comm.wait_signal((comm.rank - 1) % 3)
            arrived = own[1]
            window.get(read := np.empty(2, "int64"), after)
            stream.wait()
        with pytest.raises(tutti_ccl.UsageError, match="the window is closed"):
            window.get(read, after)
        return [arrived, *read]

    assert on_each(comms, pass_on) == [[12, 1, 10], [10, 2, 11], [11, 0, 12]]


def test_an_error_in_the_block_ends_the_other_ranks_waits(comms):
    def overrun(comm):
        with pytest.raises(tutti_ccl.ArgumentError, match="tutti_mem_alloc"):
            comm.window(np.zeros(1))
        with pytest.raises(tutti_ccl.Error) as raised, comm.window(comm.alloc(8)) as window:
            window.put(np.zeros(1), 0, offset=int(comm.rank == 0))
            comm.wait_signal(0)
        return str(raised.value)

    first, *others = on_each(comms, overrun)
    assert "8 bytes at offset 1 go past the end" in first
    assert all("rank 0 aborted" in text for text in others)
