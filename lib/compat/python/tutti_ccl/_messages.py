"""Tagged messages, and the requests that keep their buffers."""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Final, NamedTuple

from . import _library as c
from ._buffers import Buffer, DType, Elements, bounded
from ._errors import BY_STATUS, ArgumentError, Error, TimeoutError, UsageError
from ._matmul import Matmuls

ANY_PEER: Final = -1

_TIMED_OUT = 4  # the one status of a wait that leaves the request live
_SLICE_SECONDS = 0.05  # of a wait. Signal handlers and other threads' cancels come between two


class MessageInfo(NamedTuple):
    """What has arrived; for a send, its own peer, tag and count."""

    peer: int
    tag: int
    count: int  # type: ignore[assignment]  # it hides tuple.count


class _Transfer:
    """A tutti_request and its buffer. It outlives a Request that is dropped."""

    def __init__(self, handle: c.Handle, elements: Elements, sends: bool, timeout: float) -> None:
        self.pointer = c_void_p()
        self.live = [self.pointer]  # empty once the library has freed it
        self.statuses: deque[int] = deque([_TIMED_OUT], maxlen=1)
        self.info = c.NativeMessageInfo(peer=ANY_PEER)
        self.lock = threading.RLock()  # a signal handler may cancel what its thread waits for
        self.handle: c.Handle | None = handle
        self.elements: Elements | None = elements
        self.sends, self.timeout = sends, timeout
        self.dropped = False
        self.cancelled = ""  # why
        self.failure = "the request has failed, and Communicator.check says why"

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        """With the lock. Frees the request at most once, wherever a signal's handler comes."""
        if self.statuses[0] == _TIMED_OUT:
            # No handler runs inside `extend`, so a KeyboardInterrupt cannot lose the status.
            self.statuses.extend(map(function, self.live, *([a] for a in arguments)))
            if self.live and self.statuses[0] not in (0, _TIMED_OUT):
                self.failure = str(c.exception(self.statuses[0]))
        if self.statuses[0] != _TIMED_OUT:
            self.live.clear()
            self.elements = None
            self.handle = None
            _unfinished.discard(self)

    def advance(self, seconds: float) -> bool:
        """Says whether it is over. While another thread drives it, this one only looks on."""
        try:
            if self.lock.acquire(timeout=seconds):
                if self.cancelled:
                    self._call(c.request_cancel)
                else:
                    self._call(c.request_wait, seconds, byref(self.info))
        finally:
            try:  # noqa: SIM105 (a handler may run in `suppress`, and leave the lock held)
                self.lock.release()
            except RuntimeError:  # this thread did not get it
                pass
        return not self.live

    def finish(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.advance(min(seconds, _SLICE_SECONDS)):
            if (seconds := deadline - time.monotonic()) <= 0:
                return False
        return True

    def cancel(self, reason: str) -> None:
        self.cancelled = self.cancelled or reason  # so that a waiter lets go of the lock
        with self.lock:
            self._call(c.request_cancel)

    def outcome(self) -> MessageInfo:
        if self.statuses[0]:
            raise BY_STATUS.get(self.statuses[0], Error)(self.failure)
        if self.info.peer == ANY_PEER:
            raise UsageError(self.cancelled)
        return MessageInfo(self.info.peer, self.info.tag, self.info.count)

    def __del__(
        self, cancel: Callable[..., int] = c.request_cancel, timed_out: int = _TIMED_OUT
    ) -> None:
        """The interpreter's end frees the buffer, while the library's thread still runs."""
        if self.statuses[0] == timed_out:
            cancel(self.pointer)


_unfinished: set[_Transfer] = set()
_dropped: deque[_Transfer] = deque()


def _free_dropped() -> None:
    """Stops at the first that is not over, so that a start takes constant time on average."""
    while _dropped:
        try:
            transfer = _dropped.popleft()
        except IndexError:  # another thread took it
            return
        if not transfer.advance(0):
            _dropped.append(transfer)
            return


def _deliver_dropped(transfers: list[_Transfer]) -> None:
    start = time.monotonic()
    for transfer in transfers:
        if transfer.dropped and transfer.sends:
            transfer.finish(max(start + transfer.timeout - time.monotonic(), 0))


def _forget_all() -> None:
    _unfinished.clear()
    _dropped.clear()


atexit.register(lambda: _deliver_dropped(list(_unfinished)))
os.register_at_fork(after_in_child=_forget_all)


class Request:
    """A message under way, from `isend` or `irecv`. If it is dropped, the message goes on."""

    def __init__(self, transfer: _Transfer, name: str) -> None:
        self._transfer, self._name = transfer, name

    def wait(self, timeout: float | None = None) -> MessageInfo:
        """Waits for `timeout` seconds at most, by default the communicator's.

        After a TimeoutError the request is still usable. Once it is over, each wait ends alike.
        """
        seconds = self._transfer.timeout if timeout is None else timeout
        if not seconds >= 0:
            raise ArgumentError(f"timeout is {timeout}, but must be None, or 0 or more seconds")
        if not self._transfer.finish(float(seconds)):
            raise TimeoutError(f"{self._name} is not over after {float(seconds):g} s")
        return self._transfer.outcome()

    def query(self) -> MessageInfo | None:
        """None while the message is under way, and then as `wait`."""
        return self._transfer.outcome() if self._transfer.advance(0) else None

    def cancel(self) -> None:
        """Gives the buffer back. Does nothing once a wait or a query has seen the end."""
        self._transfer.cancel(f"{self._name} was cancelled")

    def __reduce__(self) -> str:
        raise TypeError("a Request cannot be copied or pickled")

    def __del__(self, dropped: deque[_Transfer] = _dropped) -> None:
        if self._transfer.live:
            self._transfer.dropped = True
            dropped.append(self._transfer)

    def __repr__(self) -> str:
        return f"<Request {self._name}{'' if self._transfer.live else ', over'}>"


class Messages(Matmuls):
    """These start at once, outside any stream or group, and work from any thread."""

    _timeout: float

    def isend(
        self, buffer: Buffer, peer: int, tag: int = 0, *, dtype: DType | None = None
    ) -> Request:
        """Matched with an `irecv` by peer and tag, in order within each."""
        return self._start(True, Elements("buffer", buffer, dtype, False), peer, tag)

    def irecv(
        self, buffer: Buffer, peer: int, tag: int = 0, *, dtype: DType | None = None
    ) -> Request:
        """`peer` may be ANY_PEER. A shorter message fits; a longer one fails the communicator."""
        return self._start(False, Elements("buffer", buffer, dtype, True), peer, tag)

    def _start(self, sends: bool, b: Elements, peer: int, tag: int) -> Request:
        peer, tag, handle = bounded("peer", peer), bounded("tag", tag, 0), self._open()
        _free_dropped()
        transfer = _Transfer(handle, b, sends, self._timeout)
        call = c.isend if sends else c.irecv
        c.check(call(b.address, b.count, b.dtype, peer, tag, handle, byref(transfer.pointer)))
        whom = "any rank" if peer == ANY_PEER else f"rank {peer}"
        request = Request(
            transfer, f"{'isend to' if sends else 'irecv from'} {whom} with tag {tag}"
        )
        _unfinished.add(transfer)
        return request

    @staticmethod
    def _end_requests(handle: c.Handle) -> None:
        """Receives are cancelled last: a peer that closes too may be delivering to one."""
        transfers = [transfer for transfer in list(_unfinished) if transfer.handle is handle]
        try:
            _deliver_dropped(transfers)
        finally:
            for transfer in transfers:
                transfer.cancel("the request has outlived its communicator, which is closed")
