"""Importing this registers the torch.distributed backend "tutti"."""

import atexit
from functools import cache
from typing import Any

import torch
import torch.distributed as dist

from .._errors import BY_STATUS
from . import _build, _futures, _tools
from ._experts import Dispatched, Experts, Routing

if _build.VERSION < (2, 8):
    raise ImportError(f"tutti_ccl.torch needs PyTorch 2.8 or later, not {torch.__version__}")

__all__ = ["Dispatched", "Experts", "Routing"]

_EXCEPTIONS = {
    status: type(kind.__name__, (kind, dist.DistBackendError), {"__module__": __name__})
    for status, kind in BY_STATUS.items()
}
globals().update({kind.__name__: kind for kind in _EXCEPTIONS.values()})  # where pickle looks


@cache
def _native() -> Any:
    native = _build.load()
    native.set_exceptions(_EXCEPTIONS)
    _futures.install(native)
    _tools.install(native)
    return native


@atexit.register
def _leave() -> None:
    """It is registered on import, so that it runs after the program's own handlers."""
    if _native.cache_info().currsize:
        _native().leave_all()


def _create(group: Any, options: object) -> Any:
    ranks = group.global_ranks_in_group or range(group.group_size)
    return _native().join(group.store, group.group_rank, list(ranks), group.timeout.total_seconds())


def _register() -> None:
    dist.Backend.register_backend("tutti", _create, extended_api=True, devices=["cpu", "cuda"])


Experts._load = _native
_register()
