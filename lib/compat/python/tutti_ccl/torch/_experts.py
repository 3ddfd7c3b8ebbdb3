"""Dispatch and combine on tensors, with gradients."""

import ctypes
import math
import mmap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

from .._errors import ArgumentError


@dataclass(frozen=True)
class Routing:
    """Where one dispatch sent its tokens. Any number of them may be alive."""

    choices: Tensor
    _saved: object


class Dispatched(NamedTuple):
    rows: Tensor
    """[local experts, ranks x max_tokens, hidden]. Rows past an expert's count are zeros."""
    counts: Tensor
    routing: Routing
    scales: Tensor | None


def _zeros(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """On the CPU, pages that no token reaches take no memory."""
    if not like.is_cpu or 0 in shape:
        return like.new_zeros(shape)
    memory = mmap.mmap(-1, math.prod(shape) * like.itemsize, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
    with torch.inference_mode(False):  # such a tensor would count no changes
        return torch.empty(0, dtype=like.dtype).set_(storage, 0, shape)


def _users(tensor: Tensor) -> int:
    return int(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata))


class _Rows:
    """Zeros on the CPU that are used again, since a fresh page costs ten times its copy."""

    def __init__(self, shape: tuple[int, ...], like: Tensor) -> None:
        self.tensor, self.counts = _zeros(shape, like), [0] * shape[0]
        self.version, self.users = self.tensor._version, _users(self.tensor)

    def is_free(self) -> bool:
        return _users(self.tensor) == self.users

    def is_intact(self) -> bool:
        return bool(self.tensor._version == self.version)

    def clear_past(self, counts: list[int]) -> None:
        row_bytes = self.tensor.stride(1) * self.tensor.itemsize
        start, step = self.tensor.data_ptr(), self.tensor.size(1) * row_bytes
        for expert, (count, before) in enumerate(zip(counts, self.counts, strict=True)):
            if count < before:
                place = start + expert * step + count * row_bytes
                ctypes.memset(place, 0, (before - count) * row_bytes)
        self.counts = counts


def _expect(role: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise ArgumentError(f"{role} has shape {tuple(tensor.shape)}, but needs {shape}")


class _Exchange:
    """The two calls for rows of one width, without gradients."""

    def __init__(self, native: Any, group: Any, figures: tuple[int, int, int, int]) -> None:
        nexperts, _, hidden, max_tokens = figures
        self.native, self.group, self.made = native, group, native.Experts(*figures)
        self.shape = nexperts // group.size(), group.size() * max_tokens, hidden
        self.kept: list[_Rows] = []

    def take_rows(self, like: Tensor) -> _Rows:
        """It stays out of the list until a dispatch has said what it holds."""
        self.kept = [rows for rows in self.kept if rows.is_intact()]
        for i, rows in enumerate(self.kept):
            if rows.tensor.dtype == like.dtype and rows.is_free():
                return self.kept.pop(i)
        return _Rows(self.shape, like)

    def backend(self, device: torch.device) -> Any:
        backend = self.group._get_backend(device)
        backend = getattr(backend, "wrapped_pg", backend)
        if not isinstance(backend, self.native.Backend):
            raise ArgumentError(f"the group's backend for {device.type} tensors is not tutti")
        return backend

    def dispatch(
        self,
        tokens: Tensor,
        choices: Tensor,
        scales: Tensor | None = None,
        out: Tensor | None = None,
    ) -> Dispatched:
        given = (
            tokens.new_empty((len(tokens), 0), dtype=torch.float32) if scales is None else scales
        )
        reused = self.take_rows(tokens) if out is None and tokens.is_cpu else None
        rows = (
            reused.tensor.detach()
            if reused
            else tokens.new_zeros(self.shape)
            if out is None
            else out
        )
        taken = _zeros((*self.shape[:2], given.size(1)), given)
        counts = tokens.new_empty(self.shape[0], dtype=torch.int32)
        backend = self.backend(tokens.device)
        saved = self.made.dispatch(backend, tokens, choices, given, rows, taken, counts)
        if reused:
            reused.clear_past(counts.tolist())
            self.kept.append(reused)
        return Dispatched(rows, counts, Routing(choices, saved), None if scales is None else taken)

    def combine(self, rows: Tensor, weights: Tensor | None, routing: Routing) -> Tensor:
        if weights is None:
            weights = torch.ones_like(routing.choices, dtype=torch.float32)
        out = rows.new_empty(len(weights), self.shape[2])
        self.made.combine(self.backend(rows.device), routing._saved, rows, weights, out)
        return out


class _Dispatch(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tokens: Tensor, exchange: _Exchange, choices: Tensor, scales: Any) -> Any:
        dispatched = exchange.dispatch(tokens, choices, scales)
        ctx.exchange, ctx.routing = exchange, dispatched.routing
        ctx.mark_non_differentiable(*(t for t in dispatched[1:] if isinstance(t, Tensor)))
        return tuple(dispatched)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor, *_: object) -> Any:
        return ctx.exchange.combine(gradient, None, ctx.routing), None, None, None


class _Combine(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weights: Tensor, experts: "Experts", routing: Routing
    ) -> Any:
        ctx.experts, ctx.choices = experts, routing.choices
        ctx.save_for_backward(rows if weights.requires_grad else None, weights)
        return experts._rows.combine(rows, weights, routing)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Any:
        """Each row learns which choice it was and its weight, and returns the weight's gradient."""
        experts, choices, (rows, weights) = ctx.experts, ctx.choices, ctx.saved_tensors
        wide = torch.promote_types(gradient.dtype, torch.float32)
        spread = experts._rows.dispatch(gradient, choices)
        told = experts._notes.dispatch(torch.cat([weights, choices], 1).to(wide), choices)
        used = int(spread.counts.max()) if gradient.is_cpu else None  # a GPU is not waited for
        # Zeros stay zeros, so these changes need not count.
        notes, incoming = told.rows.data[:, :used], spread.rows.data[:, :used]
        own = torch.arange(len(notes), device=notes.device) + experts._first
        # An empty row's zeros would pass for expert 0, and `rows` may hold anything there.
        is_filled = torch.arange(notes.size(1), device=notes.device) < told.counts[:, None]
        is_chosen = (notes[..., experts.top_k :] == own[:, None, None]) & is_filled[..., None]
        factors = torch.where(is_chosen, notes[..., : experts.top_k], 0).sum(2, keepdim=True)
        of_weights = None
        if rows is not None:
            products = (incoming.to(wide) * rows[:, :used].to(wide)).sum(2, keepdim=True)
            notes[..., : experts.top_k] = torch.where(is_chosen, products, 0)
            returned = experts._notes.combine(told.rows, None, told.routing)
            of_weights = returned[:, : experts.top_k].float()
        incoming.copy_(incoming.to(wide) * factors)
        return spread.rows, of_weights, None, None


class Experts:
    """Sends tokens to experts and back. One object serves all layers and micro-batches of a shape.

    Rank r of the group owns the r-th of equal runs of the experts. All ranks make the same calls,
    forward and backward.
    """

    _load: Callable[[], Any]

    def __init__(
        self,
        nexperts: int,
        top_k: int,
        hidden: int,
        max_tokens: int,
        group: dist.ProcessGroup | None = None,
    ) -> None:
        group = group or dist.distributed_c10d._get_default_group()
        if min(nexperts, top_k, hidden, max_tokens) < 1 or nexperts > 2**24:
            raise ArgumentError("all four figures must be at least 1, and nexperts at most 2^24")
        if nexperts % group.size():
            raise ArgumentError(f"{nexperts} experts do not divide among {group.size()} ranks")
        self.top_k, self._first = top_k, group.rank() * nexperts // group.size()
        self._rows = _Exchange(Experts._load(), group, (nexperts, top_k, hidden, max_tokens))
        self._notes = _Exchange(Experts._load(), group, (nexperts, top_k, 2 * top_k, max_tokens))
        self.shape = self._rows.shape
        """Of the rows that `dispatch` gives and `combine` takes."""

    def dispatch(
        self,
        tokens: Tensor,
        choices: Tensor,
        scales: Tensor | None = None,
        *,
        out: Tensor | None = None,
    ) -> Dispatched:
        """Sends each token to the experts in its row of `choices`, where -1 picks none.

        Local expert e gets counts[e] rows, by source rank and then by token. A token's row of
        float32 `scales` goes with it, without a gradient. `out` takes the place of new rows where
        no gradient is needed, and what lies past the counts then stays as it was.
        """
        ntokens = len(tokens)
        _expect("tokens", tokens, ntokens, self.shape[2])
        _expect("choices", choices, ntokens, self.top_k)
        if choices.dtype not in (torch.int32, torch.int64):
            raise ArgumentError(f"choices holds {choices.dtype}, but must hold int64 or int32")
        if scales is not None and (
            scales.dtype != torch.float32 or scales.shape[:-1] != (ntokens,)
        ):
            raise ArgumentError(f"scales must be a float32 matrix of {ntokens} rows")
        needs_gradient = torch.is_grad_enabled() and tokens.requires_grad
        choices = choices.to(torch.int64, copy=True)  # the backward pass needs them as they are now
        if out is None:
            return Dispatched(*_Dispatch.apply(tokens, self._rows, choices, scales))
        _expect("out", out, *self.shape)
        if needs_gradient or out.dtype != tokens.dtype or not out.is_contiguous():
            raise ArgumentError("out must be contiguous, of the tokens' type, and need no gradient")
        torch.autograd.graph.increment_version(out)
        return self._rows.dispatch(tokens, choices, scales, out)

    def combine(self, rows: Tensor, weights: Tensor, routing: Routing) -> Tensor:
        """Undoes that dispatch: row t is the sum of token t's rows times its weights."""
        _expect("rows", rows, *self.shape)
        _expect("weights", weights, *routing.choices.shape)
        result: Tensor = _Combine.apply(rows, weights.float(), self, routing)
        return result
