"""One-sided calls."""

import sys
from collections.abc import Callable
from ctypes import byref, c_void_p
from types import TracebackType

from . import _library as c
from ._buffers import Buffer, DType, Elements, bounded
from ._errors import UsageError
from ._messages import Messages
from ._ordering import Stream, refuse_in_group


class Window:
    """Memory of each rank's that the others write and read. A `with` block closes it."""

    def __init__(self, comm: Messages, memory: Buffer) -> None:
        refuse_in_group("make a window")
        self._comm, self._made = comm, c_void_p()
        bytes_ = Elements("memory", memory, "uint8", True)
        self._kept: tuple[c.Handle, Elements] | None = comm._open(), bytes_
        c.check(c.window_create(comm._open(), bytes_.address, bytes_.count, byref(self._made)))

    def _access(
        self, call: Callable[..., int], b: Elements, peer: int, offset: int, stream: Stream | None
    ) -> None:
        if self._kept is None:
            raise UsageError("the window is closed")
        place = bounded("peer", peer), self._made, bounded("offset", offset, 0, sys.maxsize)
        self._comm._run(call, stream, b, b.address, b.count, b.dtype, *place)

    def put(
        self,
        buffer: Buffer,
        peer: int,
        offset: int = 0,
        *,
        dtype: DType | None = None,
        stream: Stream | None = None,
    ) -> None:
        """Writes at byte `offset` of the peer's memory. A later signal says that it has arrived."""
        self._access(c.put, Elements("buffer", buffer, dtype, False), peer, offset, stream)

    def get(
        self,
        buffer: Buffer,
        peer: int,
        offset: int = 0,
        *,
        dtype: DType | None = None,
        stream: Stream | None = None,
    ) -> None:
        """Fills the buffer from byte `offset` of the peer's memory."""
        self._access(c.get, Elements("buffer", buffer, dtype, True), peer, offset, stream)

    def close(self) -> None:
        """Collective. All ranks' puts have then arrived."""
        refuse_in_group("close a window")
        if self._kept is None:
            return
        status = c.window_destroy(self._made)
        error = c.exception(status) if status else None
        if not error or c.comm_query(self._kept[0], None):  # else it was only refused
            self._kept = None
        if error:
            raise error

    def __enter__(self) -> "Window":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not error:
            self.close()
        elif self._kept:  # the other ranks must not wait for calls that will never come
            c.comm_abort(self._kept[0])
            c.window_destroy(self._made)
            self._kept = None


class Windows(Messages):
    def window(self, memory: Buffer) -> Window:
        """Collective. `memory` is from `alloc`, or a part of that, and its size may differ."""
        return Window(self, memory)

    def signal(self, peer: int, *, stream: Stream | None = None) -> None:
        """Arrives after this rank's earlier puts to that peer."""
        self._run(c.signal, stream, None, bounded("peer", peer))

    def wait_signal(self, peer: int, count: int = 1, *, stream: Stream | None = None) -> None:
        """Waits until `count` more signals from that peer have arrived."""
        count = bounded("count", count, 0, sys.maxsize)
        self._run(c.wait_signal, stream, None, bounded("peer", peer), count)
