"""Names each callback of a collective's future, alike on all ranks.

A callback runs on one of the backend's threads, or at once if the future is complete, and that
differs between ranks. So only attaching it can tell whose it is. csrc/nested.h matches its calls by
that name. PyTorch makes the futures, and allows no subclass of them, so their methods are wrapped.
"""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

Callback = Callable[[Any], Any]


class Family(NamedTuple):
    """A rank that alone logs with add_done_callback must not shift the positions of `then`."""

    name: int
    thens: Iterator[int]
    others: Iterator[int]


def install(native: Any) -> None:
    families: weakref.WeakKeyDictionary[Any, Family] = weakref.WeakKeyDictionary()
    future_class = torch._C.Future
    plain_then, plain_add = future_class.then, future_class.add_done_callback
    plain_collect = torch._C._collect_all

    def named(future: Any, name: int) -> Any:
        if name:
            families[future] = Family(name, itertools.count(1, 2), itertools.count(2, 2))
        return future

    def scoped(future: Any, callback: Callback, name: int) -> Callback:
        # It keeps the Python object, and so its family, until it has run.
        kept = future if name else None

        def run(done: Any) -> Any:
            outer = native.swap_scope(name, 0)
            try:
                return callback(kept or done)
            finally:
                native.swap_scope(*outer)

        return run

    def then(future: Any, callback: Callback) -> Any:
        family = families.get(future)
        name = native.name_after(family.name, next(family.thens)) if family else 0
        child = plain_then(future, scoped(future, callback, name))
        return named(child, name and native.name_after(name, 0))

    def add_done_callback(future: Any, callback: Callback) -> None:
        family = families.get(future)
        name = native.name_after(family.name, next(family.others)) if family else 0
        plain_add(future, scoped(future, callback, name))

    def collect_all(futures: list[Any]) -> Any:
        parents = [families[future] for future in futures if future in families]
        names = (native.name_after(parent.name, next(parent.thens)) for parent in parents)
        return named(plain_collect(futures), functools.reduce(native.name_after, names, 0))

    def get_future(work: Any) -> Any:
        return named(dist.Work.get_future(work), work._name_a_future())

    future_class.then, future_class.add_done_callback = then, add_done_callback
    torch._C._collect_all = collect_all
    native.Work.get_future = get_future
