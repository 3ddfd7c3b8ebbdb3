"""Turns PyTorch's collectives into Tutti's. Nothing here runs them."""

from collections.abc import Callable, Sequence
from ctypes import addressof, c_int64
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .. import _library as c
from .._buffers import DTYPES, OPS, count_array
from .._errors import ArgumentError, MismatchError, UnsupportedError

_BYTE = DTYPES["uint8"]
_RENAMED = {"float8_e4m3": "float8_e4m3fn"}
_REAL = {
    getattr(torch, _RENAMED.get(name, name)): number
    for name, number in DTYPES.items()
    if hasattr(torch, _RENAMED.get(name, name))
}
_COMPLEX = {torch.complex32: "float16", torch.complex64: "float32", torch.complex128: "float64"}

_Kind = dist.ReduceOp.RedOpType
_OPS = {getattr(_Kind, "PRODUCT" if name == "prod" else name.upper()): n for name, n in OPS.items()}
_LINEAR = (OPS["sum"], OPS["avg"])


def _elements(tensor: Tensor) -> tuple[int, int]:
    """Tutti's type, and how many of it make one element. Any other type moves as bytes."""
    dtype = tensor.dtype
    if dtype in _REAL:
        return _REAL[dtype], 1
    return (DTYPES[_COMPLEX[dtype]], 2) if dtype in _COMPLEX else (_BYTE, dtype.itemsize)


def _own_address(tensor: Tensor) -> int:
    """0 unless the elements lie there one after another, and mean what their bits say."""
    if tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested:
        raise UnsupportedError("Tutti takes dense tensors, not sparse, quantized or nested ones")
    plain = tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()
    address: int = tensor.data_ptr() if plain else 0
    return address


def _expect(role: str, tensor: Tensor, like: Tensor, numel: int) -> None:
    if tensor.dtype != like.dtype:
        raise ArgumentError(f"the {role} holds {tensor.dtype}, but another tensor {like.dtype}")
    if tensor.numel() != numel:
        raise ArgumentError(f"the {role} has {tensor.numel()} elements, but needs {numel}")


def _split(role: str, tensor: Tensor, rows: Sequence[int], nranks: int) -> list[int]:
    """The elements in each rank's rows. Without `rows`, all get as many."""
    have = tensor.shape[0] if tensor.dim() else 1
    if not rows and have % nranks:
        raise ArgumentError(f"the {role} has {have} rows, which {nranks} ranks cannot share")
    if rows and sum(rows) != have:
        raise ArgumentError(f"the {role} has {have} rows, but its split sizes make {sum(rows)}")
    return [tensor.numel() // max(have, 1) * int(n) for n in rows or [have // nranks] * nranks]


class Calls:
    """Calls that start together, on one device. They refer to memory that `kept` keeps alive."""

    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size = rank, size
        self.device: torch.device | None = None
        self.calls: list[tuple[Callable[..., int], tuple[object, ...]]] = []
        self.kept: list[Any] = []
        self.results: list[Tensor] = []
        self.copies: list[tuple[Tensor, Tensor]] = []  # to make afterwards, as (to, from)
        self.tags: list[tuple[int, int, c_int64]] = []  # peer, wanted and received
        self.peer: int | None = None  # of a lone send or receive
        self.receives = False

    def issue(self, comm: c.Handle, stream: object) -> None:
        if len(self.calls) == 1:
            call, arguments = self.calls[0]
            return c.check(call(*arguments, comm, stream))
        c.group_start()
        try:
            for call, arguments in self.calls:
                c.check(call(*arguments, comm, stream))
        except BaseException:
            c.group_cancel()
            raise
        c.check(c.group_end())

    def conclude(self) -> None:
        for peer, wanted, received in self.tags:
            if received.value != wanted:
                raise MismatchError(
                    f"rank {self.rank} expects tag {wanted}, but the next message of rank {peer} "
                    f"has tag {received.value}: Tutti matches each pair's messages in order"
                )
        if self.copies:
            with torch.inference_mode():  # the only mode that can write to every tensor
                for target, source in self.copies:
                    target.data.copy_(source.view(target.shape))

    def extend(self, other: "Calls") -> None:
        self._use(other.device or self.device)
        self.calls += other.calls
        self.kept += other.kept
        self.results += other.results
        self.copies += other.copies
        self.tags += other.tags
        self.receives |= other.receives

    def _use(self, device: torch.device | None) -> None:
        if self.device is None:
            self.device = device
        elif device != self.device:
            raise ArgumentError(f"one call has tensors on both {self.device} and {device}")

    def _keep(self, tensor: Tensor) -> None:
        self._use(tensor.device)
        self.kept.append(tensor)

    def _stage(
        self, tensors: Sequence[Tensor], read: bool, written: bool, factor: Any = None
    ) -> int:
        """The address of a new buffer that stands in for the tensors, one after another."""
        counts = [tensor.numel() for tensor in tensors]
        flat = torch.empty(sum(counts), dtype=tensors[0].dtype, device=tensors[0].device)
        self._keep(flat)
        for tensor, part in zip(tensors, flat.split_with_sizes(counts), strict=True):
            _expect("tensor", tensor, flat, tensor.numel())
            _own_address(tensor)
            self._keep(tensor)
            if read:
                part.view(tensor.shape).copy_(tensor.detach())
            if written:
                self.copies.append((tensor, part))
        if factor is not None:
            flat.mul_(factor)
        address: int = flat.data_ptr()
        return address

    def _address(self, tensor: Tensor, read: bool, written: bool, factor: Any = None) -> int:
        if written:
            self.results.append(tensor)
        address = _own_address(tensor)
        if not address or factor is not None:
            return self._stage([tensor], read, written, factor)
        self._keep(tensor)
        return address

    def _source(self, tensor: Tensor, factor: Any = None) -> int:
        return self._address(tensor, True, False, factor)

    def _target(self, tensor: Tensor) -> int:
        return self._address(tensor, False, True)

    def _blocks(self, role: str, tensors: Sequence[Tensor], factor: Any = None) -> int:
        if len(tensors) != self.size:
            raise ArgumentError(
                f"the {role} list has {len(tensors)} tensors, but there are {self.size} ranks"
            )
        if role == "output":
            self.results += tensors
        return self._stage(tensors, role == "input", role == "output", factor)

    def _counts(self, numels: Sequence[int], parts: int) -> object:
        return count_array("the split sizes", [n * parts for n in numels], self.size)

    def _add(self, call: Callable[..., int], *arguments: object) -> None:
        self.calls.append((call, arguments))

    @staticmethod
    def _operator(op: Any, tensor: Tensor) -> tuple[int, Any]:
        """Tutti's operator, and what to multiply the input by first."""
        kind, factor = op if isinstance(op, _Kind) else op.op, None
        number = _OPS.get(kind)
        if number is None and kind == _Kind.PREMUL_SUM and tensor.is_floating_point():
            number, factor = OPS["sum"], op.__getstate__()[1]
        if number is None or not (
            tensor.dtype in _REAL or tensor.is_complex() and number in _LINEAR
        ):
            raise UnsupportedError(f"Tutti cannot reduce {tensor.dtype} with {kind.name}")
        return number, factor

    def allreduce(self, tensor: Tensor, op: Any) -> None:
        (dtype, parts), (number, factor) = _elements(tensor), self._operator(op, tensor)
        address = self._address(tensor, True, True, factor)
        self._add(c.allreduce, address, address, tensor.numel() * parts, dtype, number)

    def reduce(self, tensor: Tensor, op: Any, root: int) -> None:
        (dtype, parts), (number, factor) = _elements(tensor), self._operator(op, tensor)
        address = self._address(tensor, True, root == self.rank, factor)
        target = address if root == self.rank else None
        self._add(c.reduce, address, target, tensor.numel() * parts, dtype, number, root)
        if root != self.rank:
            self.results.append(tensor)

    def broadcast(self, tensor: Tensor, root: int) -> None:
        dtype, parts = _elements(tensor)
        address = self._address(tensor, root == self.rank, root != self.rank)
        self._add(c.broadcast, address, address, tensor.numel() * parts, dtype, root)
        if root == self.rank:
            self.results.append(tensor)

    def allgather(self, output: Tensor, input: Tensor) -> None:
        dtype, parts = _elements(input)
        _expect("output", output, input, input.numel() * self.size)
        buffers = self._source(input), self._target(output)
        self._add(c.allgather, *buffers, input.numel() * parts, dtype)

    def allgather_list(self, outputs: Sequence[Tensor], input: Tensor) -> None:
        dtype, parts = _elements(input)
        buffers = self._source(input), self._blocks("output", outputs)
        _expect("output of this rank", outputs[self.rank], input, input.numel())
        numels = [output.numel() for output in outputs]
        if len(set(numels)) == 1:
            self._add(c.allgather, *buffers, numels[0] * parts, dtype)
        else:
            self._add(c.allgatherv, *buffers, self._counts(numels, parts), None, dtype)

    def reduce_scatter(self, output: Tensor, input: Tensor, op: Any) -> None:
        (dtype, parts), (number, factor) = _elements(output), self._operator(op, output)
        _expect("input", input, output, output.numel() * self.size)
        buffers = self._source(input, factor), self._target(output)
        self._add(c.reduce_scatter, *buffers, output.numel() * parts, dtype, number)

    def reduce_scatter_list(self, output: Tensor, inputs: Sequence[Tensor], op: Any) -> None:
        (dtype, parts), (number, factor) = _elements(output), self._operator(op, output)
        buffers = self._blocks("input", inputs, factor), self._target(output)
        _expect("input for this rank", inputs[self.rank], output, output.numel())
        numels = [input.numel() for input in inputs]
        if len(set(numels)) == 1:
            self._add(c.reduce_scatter, *buffers, numels[0] * parts, dtype, number)
        else:
            self._add(c.reduce_scatterv, *buffers, self._counts(numels, parts), None, dtype, number)

    def alltoall(
        self, output: Tensor, input: Tensor, output_rows: Sequence[int], input_rows: Sequence[int]
    ) -> None:
        """Ranks may differ in whether they give split sizes, so all use the form with counts."""
        dtype, parts = _elements(input)
        _expect("output", output, input, output.numel())
        sent = self._counts(_split("input", input, input_rows, self.size), parts)
        received = self._counts(_split("output", output, output_rows, self.size), parts)
        source, target = self._source(input), self._target(output)
        self._add(c.alltoallv, source, sent, None, target, received, None, dtype)

    def alltoall_list(self, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        source, target = self._blocks("input", inputs), self._blocks("output", outputs)
        dtype, parts = _elements(inputs[0])
        _expect("output", outputs[0], inputs[0], outputs[0].numel())
        sent = self._counts([input.numel() for input in inputs], parts)
        received = self._counts([output.numel() for output in outputs], parts)
        self._add(c.alltoallv, source, sent, None, target, received, None, dtype)

    def _at_root(self, role: str, tensors: Sequence[Tensor], own: Tensor, root: int) -> int | None:
        if root != self.rank:
            return None
        for tensor in tensors:
            _expect(role, tensor, own, own.numel())
        return self._blocks(role, tensors)

    def gather(self, output: Tensor, input: Tensor, root: int) -> None:
        dtype, parts = _elements(input)
        if root == self.rank:
            _expect("output", output, input, input.numel() * self.size)
        buffers = self._source(input), self._target(output) if root == self.rank else None
        self._add(c.gather, *buffers, input.numel() * parts, dtype, root)

    def gather_list(self, outputs: Sequence[Tensor], input: Tensor, root: int) -> None:
        dtype, parts = _elements(input)
        buffers = self._source(input), self._at_root("output", outputs, input, root)
        self._add(c.gather, *buffers, input.numel() * parts, dtype, root)

    def scatter_list(self, output: Tensor, inputs: Sequence[Tensor], root: int) -> None:
        dtype, parts = _elements(output)
        buffers = self._at_root("input", inputs, output, root), self._target(output)
        self._add(c.scatter, *buffers, output.numel() * parts, dtype, root)

    def barrier(self) -> None:
        self._add(c.barrier)

    def _tag(self, call: Callable[..., int], tag: int, peer: int) -> c_int64:
        """Tutti has no tags. Each goes ahead of its message, so that a mix-up is an error."""
        word = c_int64(tag)
        self.kept.append(word)
        self._add(call, addressof(word), 1, DTYPES["int64"], peer)
        return word

    def send(self, tensor: Tensor, peer: int, tag: int) -> None:
        address, self.peer = self._source(tensor), peer
        if tensor.is_cpu:
            self._tag(c.send, tag, peer)
        self._add(c.send, address, tensor.nbytes, _BYTE, peer)
        self.results.append(tensor)

    def recv(self, tensor: Tensor, peer: int, tag: int) -> None:
        address, self.peer, self.receives = self._target(tensor), peer, True
        if tensor.is_cpu:
            self.tags.append((peer, tag, self._tag(c.recv, tag, peer)))
        self._add(c.recv, address, tensor.nbytes, _BYTE, peer)
