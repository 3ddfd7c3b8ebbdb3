"""For mypy: the hints accept what works, and each `type: ignore` is an error that they catch."""

import array

import numpy as np
import tutti_ccl


def use(comm: tutti_ccl.Communicator) -> float:
    comm.allreduce(np.ones(4), op="max", stream=tutti_ccl.Stream())
    comm.allgather(b"ab", bytearray(4))
    comm.broadcast(array.array("f", [1]), root=0)
    comm.allreduce(comm.alloc(8), dtype="bfloat16")
    comm.allreduce([1.0])  # type: ignore[arg-type]
    comm.allreduce(np.ones(4), op="mean")  # type: ignore[arg-type]
    comm.broadcast(np.ones(4))  # type: ignore[call-arg]
    count: int = comm.irecv(bytearray(4), tutti_ccl.ANY_PEER, tag=1).wait(0.5).count
    comm.isend(b"ab", count).query().peer  # type: ignore[union-attr]  # noqa: B018
    return float(tutti_ccl.simulate("dgx-h100", collective="allreduce", sizes="1M")[0]["time_us"])
