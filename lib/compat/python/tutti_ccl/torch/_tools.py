"""What PyTorch does only for the backends that it knows by name, extended to this one.

Each wrapper leaves the other backends as they are.
"""

import functools
import json
import pickle
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

_C = torch._C._distributed_c10d


def _wrap(module: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Also in the modules that have imported it by name."""
    plain = getattr(module, name, None)
    if plain is None:
        return
    wrapped = functools.update_wrapper(functools.partial(wrapper, plain), plain)
    for other in [module, *sys.modules.values()]:
        if getattr(other, "__dict__", {}).get(name) is plain:
            setattr(other, name, wrapped)


def _backends(group: Any) -> list[Any]:
    backends = (group._get_backend(device) for device in group._device_types)
    return [getattr(backend, "wrapped_pg", backend) for backend in backends]


def _set_timeout(plain: Callable[..., None], timeout: timedelta, group: Any = None) -> None:
    chosen = dist.group.WORLD if group is None else group
    backends = _backends(chosen) if isinstance(chosen, dist.ProcessGroup) else []
    ours = [backend for backend in backends if backend.name() == "tutti"]
    for backend in ours:
        backend._set_default_timeout(timeout)
    if not ours or len(ours) < len(backends):
        plain(timeout, group)


def _extend_sequence_numbers() -> None:
    plain = dist.ProcessGroup._get_sequence_number_for_group

    def get(group: Any) -> Any:
        backends = _backends(group)
        if backends and all(backend.name() == "tutti" for backend in backends):
            return backends[0]._get_sequence_number_for_group()
        return plain(group)

    dist.ProcessGroup._get_sequence_number_for_group = get


def _add_calls(trace: dict[str, Any], calls: list[Any], listed: bool, only_active: bool) -> None:
    configs, statuses = trace.setdefault("pg_config", {}), trace.setdefault("pg_status", {})
    first_id = 1 + max(map(int, statuses), default=-1)
    for entry, ranks in calls:
        name, description = entry["process_group"]
        configs[name] = {"name": name, "desc": description, "ranks": str(ranks)}
        entry["pg_id"] += first_id
        kinds = [f"last_{kind}_collective" for kind in ("enqueued", "started", "completed")]
        status = statuses.setdefault(str(entry["pg_id"]), dict.fromkeys(kinds, -1))
        status[kinds[0]] = entry["collective_seq_id"]
        if entry["state"] == "completed" and not entry["is_p2p"]:
            status[kinds[2]] = entry["collective_seq_id"]
        if listed and not (only_active and entry["retired"]):
            trace.setdefault("entries", []).append(entry)
    trace.get("entries", []).sort(key=lambda entry: entry["time_created_ns"])


def _extend_flight_recorder(native: Any) -> None:
    """The arguments are PyTorch's, where None stands for the default."""

    def dump(
        plain: Callable[..., bytes],
        includeCollectives: bool | None = None,
        includeStackTraces: bool | None = None,
        onlyActive: bool | None = None,
    ) -> bytes:
        trace = pickle.loads(plain(includeCollectives, includeStackTraces, onlyActive))
        calls = native.recorded_calls(includeStackTraces is not False)
        _add_calls(trace, calls, includeCollectives is not False, bool(onlyActive))
        return pickle.dumps(trace)

    def dump_json(
        plain: Callable[..., bytes],
        includeCollectives: bool | None = None,
        onlyActive: bool | None = None,
    ) -> bytes:
        trace = json.loads(plain(includeCollectives, onlyActive))
        calls = native.recorded_calls(False)
        _add_calls(trace, calls, includeCollectives is not False, bool(onlyActive))
        return json.dumps(trace).encode()

    native.record_calls()
    _wrap(_C, "_dump_fr_trace", dump)
    _wrap(_C, "_dump_fr_trace_json", dump_json)


def _explain_failed_streams(native: Any) -> None:
    """CUDA says only that a kernel has failed."""
    plain = torch.AcceleratorError.__str__

    def explain(error: BaseException) -> str:
        cause = native.why_a_stream_failed()
        return f"tutti: {cause}\n{plain(error)}" if cause else plain(error)

    torch.AcceleratorError.__str__ = explain


def _coalesce_only_on_gpus(native: Any) -> None:
    """One backend serves both devices, and batch_isend_irecv does not say for which it asks."""
    plain = _C.Backend.supports_coalescing

    def supports(backend: Any) -> bool:
        device = sys._getframe(1).f_locals.get("device")
        return getattr(device, "type", None) != "cpu" and bool(plain.fget(backend))

    native.Backend.supports_coalescing = property(supports)


def install(native: Any) -> None:
    if not hasattr(dist, "set_timeout"):
        _wrap(c10d, "_set_pg_timeout", _set_timeout)
    if not hasattr(c10d, "_maybe_attach_flight_recorder"):
        _extend_flight_recorder(native)
    _extend_sequence_numbers()
    _explain_failed_streams(native)
    _coalesce_only_on_gpus(native)
