"""Streams and groups. Both keep their calls' buffers until those calls are over."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_void_p

from . import _library as c
from ._errors import UsageError


class Stream:
    """A call with `stream=` returns at once, and runs after the stream's earlier calls."""

    def __init__(self) -> None:
        self._as_parameter_ = c_void_p()
        self._kept: list[object] = []
        c.check(c.stream_create(byref(self._as_parameter_)))

    def wait(self) -> None:
        """Waits until the stream is empty. Raises its first error since it last reported one."""
        kept, self._kept = self._kept, []
        status = c.stream_wait(self)
        if this_thread.depth:  # the wait may have been refused
            self._kept += kept
        c.check(status)

    def query(self) -> bool:
        """Says whether the stream is empty, and if so raises as `wait` does."""
        kept, self._kept, done = self._kept, [], c_int()
        status = c.stream_query(self, byref(done))
        if not done.value:
            self._kept += kept
        c.check(status)
        return bool(done.value)

    def __del__(self, destroy: Callable[..., int] = c.stream_destroy) -> None:
        destroy(self._as_parameter_)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.depth = 0
        self.calls: list[tuple[Stream | None, object]] = []


this_thread = _ThisThread()


def keep(stream: Stream | None, used: object) -> None:
    if this_thread.depth:
        this_thread.calls.append((stream, used))
    elif stream:
        stream._kept.append(used)


def refuse_in_group(action: str) -> None:
    if this_thread.depth:
        raise UsageError(f"cannot {action} inside a group")


@contextmanager
def group() -> Iterator[None]:
    """The calls in the block start together at its end. If it raises, none of them runs."""
    c.group_start()
    this_thread.depth += 1
    try:
        yield
    except BaseException:
        c.group_cancel()
        raise
    else:
        c.check(c.group_end())
    finally:
        this_thread.depth -= 1
        calls, this_thread.calls = this_thread.calls, []
        for stream, used in calls:
            keep(stream, used)
