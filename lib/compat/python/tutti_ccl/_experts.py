"""Dispatch and combine for mixtures of experts."""

import sys
import weakref
from ctypes import byref, c_size_t, c_void_p
from types import TracebackType

from . import _library as c
from ._buffers import DTYPES, Buffer, DType, Elements, bounded
from ._errors import ArgumentError, UsageError
from ._ordering import Stream, refuse_in_group
from ._windows import Windows


class Routing:
    """What `Experts.save` keeps. Dropping it frees that."""

    def __init__(self) -> None:
        self._as_parameter_ = c_void_p()


def _typed(role: str, buffer: Buffer, dtype: DType, count: int, written: bool) -> Elements:
    elements = Elements(role, buffer, None, written)
    if elements.dtype != DTYPES[dtype]:
        raise ArgumentError(f"{role} must hold {dtype}")
    elements.expect(count, elements.dtype)
    return elements


class Experts:
    """Rank r owns the r-th of equal runs of the experts. A `with` block closes it."""

    def __init__(
        self, comm: Windows, nexperts: int, top_k: int, hidden: int, max_tokens: int
    ) -> None:
        refuse_in_group("make an experts object")
        figures = {"nexperts": nexperts, "top_k": top_k, "hidden": hidden, "max_tokens": max_tokens}
        checked = [bounded(role, value, 0, sys.maxsize) for role, value in figures.items()]
        self._comm, self._made = comm, c_void_p()
        c.check(c.experts_create(comm._open(), *checked, byref(self._made)))
        self.top_k, self.hidden = top_k, hidden
        self.shape = nexperts // comm.size, comm.size * max_tokens, hidden
        """Of the rows that `dispatch` writes and `combine` reads."""
        self._rows = nexperts * max_tokens
        self._dropped: list[c_void_p] = []  # routings, which only the communicator's user may free

    def _open(self) -> c_void_p:
        if not self._made:
            raise UsageError("the experts object is closed")
        while self._dropped:
            c.routing_free(self._dropped.pop())
        return self._made

    def _count_tokens(self, tokens: Elements) -> int:
        count, rest = divmod(tokens.count, self.hidden)
        if rest:
            raise ArgumentError(
                f"tokens has {tokens.count} elements, which is not whole rows of {self.hidden}"
            )
        return count

    def dispatch(
        self,
        tokens: Buffer,
        choices: Buffer,
        out: Buffer,
        counts: Buffer,
        *,
        scales: tuple[Buffer, Buffer] | None = None,
        dtype: DType | None = None,
        stream: Stream | None = None,
    ) -> None:
        """Sends each token to the experts in its row of `choices`, where -1 picks none.

        Local expert e gets the first counts[e] rows of out[e], by source rank and then by token.
        `scales` is float32 rows that go with the tokens, and their place beside `out`.
        """
        t, o = Elements("tokens", tokens, dtype, False), Elements("out", out, dtype, True)
        ntokens = self._count_tokens(t)
        o.expect(self._rows * self.hidden, t.dtype)
        kept = [
            _typed("choices", choices, "int64", ntokens * self.top_k, False),
            _typed("counts", counts, "int32", self.shape[0], True),
        ]
        nscales, given, taken = 0, None, None
        if scales is not None:
            nscales = Elements("the place for scales", scales[1], None, True).count // self._rows
            kept.append(_typed("scales", scales[0], "float32", ntokens * nscales, False))
            kept.append(
                _typed("the place for scales", scales[1], "float32", self._rows * nscales, True)
            )
            given, taken = kept[2].address, kept[3].address
        arguments = t.address, given, nscales, ntokens, t.dtype, kept[0].address, o.address, taken
        self._comm._run(
            lambda _, on: c.dispatch_scaled(*arguments, kept[1].address, self._open(), on),
            stream,
            (t, o, kept),
        )

    def combine(
        self,
        rows: Buffer,
        weights: Buffer,
        out: Buffer,
        *,
        dtype: DType | None = None,
        stream: Stream | None = None,
    ) -> None:
        """Undoes the last dispatch: out[t] sums token t's rows times its float32 weights."""
        r, o = Elements("rows", rows, dtype, False), Elements("out", out, dtype, True)
        r.expect(self._rows * self.hidden, o.dtype)
        ntokens = c_size_t()
        c.check(c.experts_tokens(self._open(), byref(ntokens)))
        o.expect(ntokens.value * self.hidden, r.dtype)
        w = _typed("weights", weights, "float32", ntokens.value * self.top_k, False)
        self._comm._run(
            lambda _, on: c.combine(r.address, w.address, o.address, r.dtype, self._made, on),
            stream,
            (r, w, o),
        )

    def save(self) -> Routing:
        """Keeps the last dispatch's routing."""
        routing = Routing()
        c.check(c.experts_save(self._open(), byref(routing._as_parameter_)))
        weakref.finalize(routing, self._dropped.append, routing._as_parameter_)
        return routing

    def restore(self, routing: Routing) -> None:
        """Makes that dispatch the last again."""
        if not isinstance(routing, Routing):
            raise ArgumentError(f"routing is a {type(routing).__name__}, not a tutti_ccl.Routing")
        c.check(c.experts_restore(self._open(), routing))

    def close(self) -> None:
        """Not collective. Closing the communicator does it too."""
        refuse_in_group("close an experts object")
        if self._comm._handle is not None:
            c.check(c.experts_destroy(self._made))
        self._made = c_void_p()

    def __enter__(self) -> "Experts":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()


class Mixtures(Windows):
    def experts(self, nexperts: int, top_k: int, hidden: int, max_tokens: int) -> Experts:
        """Collective, with the same figures on all ranks."""
        return Experts(self, nexperts, top_k, hidden, max_tokens)
