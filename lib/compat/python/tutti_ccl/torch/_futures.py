"""Names each callback of a collective's future, alike on all ranks.

A callback runs on one of the backend's threads, or at once if the future is complete, and that
differs between ranks. So only attaching it can tell whose it is. csrc/nested.h matches its calls by
that name. PyTorch makes the futures, and allows no subclass of them, so their methods are wrapped.
"""

import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

Callback = Callable[[Any], Any]


def install(native: Any) -> None:
    lineages: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
    future_class = torch._C.Future
    plain_then, plain_add = future_class.then, future_class.add_done_callback
    plain_collect = torch._C._collect_all

    def named(future: Any, lineage: Any) -> Any:
        if lineage:
            lineages[future] = lineage
        return future

    def next_callback(future: Any, by_then: bool) -> Any:
        lineage = lineages.get(future)
        return lineage and lineage.next_callback(by_then)

    def scoped(future: Any, callback: Callback, lineage: Any) -> Callback:
        # It keeps the Python object, and so its lineage, until it has run.
        kept = lineage and future
        return lambda done: native.run_in_scope(lineage, callback, kept or done)

    def then(future: Any, callback: Callback) -> Any:
        lineage = next_callback(future, True)
        return named(plain_then(future, scoped(future, callback, lineage)), lineage)

    def add_done_callback(future: Any, callback: Callback) -> None:
        plain_add(future, scoped(future, callback, next_callback(future, False)))

    def collect_all(futures: list[Any]) -> Any:
        return named(plain_collect(futures), next_callback(futures[-1], True) if futures else None)

    def get_future(work: Any) -> Any:
        return named(dist.Work.get_future(work), work._lineage)

    future_class.then, future_class.add_done_callback = then, add_done_callback
    torch._C._collect_all = collect_all
    native.Work.get_future = get_future
