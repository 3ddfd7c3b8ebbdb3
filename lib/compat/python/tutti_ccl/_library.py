"""tutti.h through ctypes, which releases the GIL for the length of each call."""

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._errors import BY_STATUS, Error

PREFIX = Path(__file__).parent / "_prefix"
ID_BYTES = 128

try:
    library = ctypes.CDLL(str(PREFIX / "lib/libtutti.so.0"))
except OSError as error:
    raise ImportError(
        f"Tutti's library does not load: {error}. A wheel needs the hwloc, libyaml and expat that "
        "it was built with (Debian's libhwloc15, libyaml-0-2 and libexpat1), unless auditwheel "
        "has put them inside."
    ) from error


class NativeConfig(ctypes.Structure):
    """tutti_config, up to the last field that the binding sets. Its `size` says where they end."""

    _fields_ = [
        ("size", c_size_t),
        ("device", c_char_p),
        ("timeout", c_double),
        ("transport", c_char_p),
        ("algorithm", c_char_p),
        ("reproducible", c_size_t),
        ("topology", c_char_p),
        ("context", c_void_p),
        ("memory", c_char_p),
        ("nonblocking", c_size_t),
        ("on_failure", c_char_p),
    ]


class NativeMessageInfo(ctypes.Structure):
    _fields_ = [("peer", c_int), ("tag", c_int), ("count", c_size_t)]


_KINDS: dict[str, Any] = {"p": c_void_p, "i": c_int, "z": c_size_t, "s": c_char_p, "d": c_double}


def declare(name: str, arguments: str, result: Any = c_int) -> Callable[..., Any]:
    """The function tutti_`name`. Arguments are p(ointer), i(nt), (si)z(e), s(tring), d(ouble)."""
    function = library[f"tutti_{name}"]
    function.argtypes = [_KINDS[kind] for kind in arguments]
    function.restype = result
    return function


last_error = declare("last_error", "p", c_char_p)


def exception(status: int) -> Error:
    """For the call that this thread has just made."""
    return BY_STATUS.get(status, Error)(last_error(None).decode(errors="replace"))


def check(status: int) -> None:
    if status:
        raise exception(status)


id_create = declare("id_create", "p")
comm_init = declare("comm_init", "ppiip")
comm_init_env = declare("comm_init_env", "pp")
comm_init_all = declare("comm_init_all", "pip")
comm_split = declare("comm_split", "piip")
comm_shrink = declare("comm_shrink", "pp")
comm_grow = declare("comm_grow", "ppiipp")
comm_rank = declare("comm_rank", "p")
comm_size = declare("comm_size", "p")
comm_explain = declare("comm_explain", "pszpz")
comm_query = declare("comm_query", "pp")
comm_dump = declare("comm_dump", "ppz")
comm_abort = declare("comm_abort", "p")
comm_destroy = declare("comm_destroy", "p")
mem_alloc = declare("mem_alloc", "pzp")
mem_free = declare("mem_free", "pp")
stream_create = declare("stream_create", "p")
stream_destroy = declare("stream_destroy", "p")
stream_wait = declare("stream_wait", "p")
stream_query = declare("stream_query", "pp")
group_start = declare("group_start", "")
group_end = declare("group_end", "")
group_cancel = declare("group_cancel", "")
isend = declare("isend", "pziiipp")
irecv = declare("irecv", "pziiipp")
request_wait = declare("request_wait", "pdp")
request_cancel = declare("request_cancel", "p")
window_create = declare("window_create", "ppzp")
window_destroy = declare("window_destroy", "p")
experts_create = declare("experts_create", "pzzzzp")
experts_destroy = declare("experts_destroy", "p")
experts_tokens = declare("experts_tokens", "pp")
experts_save = declare("experts_save", "pp")
experts_restore = declare("experts_restore", "pp")
routing_free = declare("routing_free", "p")
dispatch_scaled = declare("dispatch_scaled", "ppzzipppppp")
combine = declare("combine", "pppipp")

# These all end with the communicator and the stream.
put = declare("put", "pziipzpp")
get = declare("get", "pziipzpp")
signal = declare("signal", "ipp")
wait_signal = declare("wait_signal", "izpp")
allreduce = declare("allreduce", "ppziipp")
reduce = declare("reduce", "ppziiipp")
broadcast = declare("broadcast", "ppziipp")
allgather = declare("allgather", "ppzipp")
reduce_scatter = declare("reduce_scatter", "ppziipp")
alltoall = declare("alltoall", "ppzipp")
gather = declare("gather", "ppziipp")
scatter = declare("scatter", "ppziipp")
barrier = declare("barrier", "pp")
send = declare("send", "pziipp")
recv = declare("recv", "pziipp")
allgatherv = declare("allgatherv", "ppppipp")
reduce_scatterv = declare("reduce_scatterv", "ppppiipp")
alltoallv = declare("alltoallv", "ppppppipp")
gatherv = declare("gatherv", "pzpppiipp")
scatterv = declare("scatterv", "ppppziipp")
matmul_allreduce = declare("matmul_allreduce", "ppppzzziipp")
matmul_reduce_scatter = declare("matmul_reduce_scatter", "ppppzzziipp")
allgather_matmul = declare("allgather_matmul", "ppppzzziipp")


class Handle:
    """A tutti_comm, destroyed with the last call or buffer that refers to it."""

    def __init__(self, address: int) -> None:
        self._as_parameter_ = c_void_p(address)

    def __del__(self, destroy: Callable[..., Any] = comm_destroy) -> None:
        destroy(self._as_parameter_)
