"""Making, asking and ending communicators."""

import ctypes
import os
import sys
import weakref
from ctypes import byref, c_void_p
from dataclasses import dataclass
from types import TracebackType

from . import _library as c
from ._buffers import bounded
from ._errors import ArgumentError
from ._experts import Mixtures
from ._ordering import refuse_in_group


@dataclass(frozen=True, kw_only=True)
class Config:
    """Each field wins over its variable, as `timeout` over TUTTI_TIMEOUT. None leaves it."""

    timeout: float | None = None
    transport: str | None = None
    algorithm: str | None = None
    reproducible: bool = False
    topology: str | os.PathLike[str] | None = None
    on_failure: str | None = None


def native_config(config: Config | None) -> c.NativeConfig:
    """Python's buffers are the host's, whatever TUTTI_DEVICE says."""
    config = config or Config()
    native = c.NativeConfig(ctypes.sizeof(c.NativeConfig), b"host", config.timeout or 0)
    native.reproducible = bool(config.reproducible)
    for name in ("transport", "algorithm", "topology", "on_failure"):
        if (text := getattr(config, name)) is not None:
            setattr(native, name, os.fsencode(text))
    return native


def _timeout(config: Config | None) -> float:
    """What the library has just accepted. A wait in slices has to count the time itself."""
    return (config and config.timeout) or float(os.environ.get("TUTTI_TIMEOUT") or 600)


def create_id() -> bytes:
    """Names one new communicator. This process must live until all ranks have joined."""
    made = ctypes.create_string_buffer(c.ID_BYTES)
    c.check(c.id_create(made))
    return made.raw


def _checked(id: bytes) -> bytes:
    if not isinstance(id, bytes) or len(id) != c.ID_BYTES:
        raise ArgumentError(f"the id must be the {c.ID_BYTES} bytes from create_id")
    return id


class Communicator(Mixtures):
    """One rank of `size`. One thread at a time makes its collectives. A `with` block closes it."""

    def __init__(self, id: bytes, size: int, rank: int, config: Config | None = None) -> None:
        """Joins the communicator that `id` names, and returns once all ranks have."""
        refuse_in_group("make a communicator")
        made, place = c_void_p(), (bounded("size", size), bounded("rank", rank))
        c.check(c.comm_init(byref(made), _checked(id), *place, byref(native_config(config))))
        self._hold(c.Handle(made.value or 0), _timeout(config))

    def _hold(self, handle: c.Handle, timeout: float) -> None:
        self._handle, self._timeout = handle, timeout
        self.rank, self.size = c.comm_rank(handle), c.comm_size(handle)

    @classmethod
    def _adopt(cls, address: int | None, timeout: float) -> "Communicator":
        made = cls.__new__(cls)
        made._hold(c.Handle(address or 0), timeout)
        return made

    @classmethod
    def from_env(cls, config: Config | None = None) -> "Communicator":
        """Takes the rank, size and meeting point from the launcher. UsageError if there is none."""
        refuse_in_group("make a communicator")
        made = c_void_p()
        c.check(c.comm_init_env(byref(made), byref(native_config(config))))
        return cls._adopt(made.value, _timeout(config))

    @classmethod
    def create_all(cls, size: int, config: Config | None = None) -> list["Communicator"]:
        """Makes all ranks in this process. Give each a thread, or put their calls in a group."""
        refuse_in_group("make a communicator")
        native = native_config(config)
        array = c_void_p * bounded("size", size, 1, 1 << 20)
        made = array()
        status = c.comm_init_all(made, size, array(*[ctypes.addressof(native)] * size))
        error = c.exception(status) if status else None
        ranks = [cls._adopt(address, _timeout(config)) for address in made if address]
        if error:
            raise error
        return ranks

    def split(self, color: int | None, key: int = 0) -> "Communicator | None":
        """Collective. Ranks of one color get a communicator, ordered by key and then by rank.

        None, or a negative color, gets None.
        """
        refuse_in_group("split a communicator")
        made = c_void_p()
        order = -1 if color is None else bounded("color", color), bounded("key", key)
        c.check(c.comm_split(self._open(), *order, byref(made)))
        return self._adopt(made.value, self._timeout) if made.value else None

    def shrink(self) -> "Communicator":
        """For the survivors of a failure, who all call it and get a communicator of those left."""
        refuse_in_group("shrink a communicator")
        made = c_void_p()
        c.check(c.comm_shrink(self._open(), byref(made)))
        return self._adopt(made.value, self._timeout)

    def grow(self, size: int, id: bytes | None = None) -> "Communicator":
        """Collective. Rank 0 gives a new id, by which newcomers join a communicator of `size`."""
        refuse_in_group("grow a communicator")
        made, given = c_void_p(), None if id is None else _checked(id)
        c.check(c.comm_grow(self._open(), given, bounded("size", size), -1, None, byref(made)))
        return self._adopt(made.value, self._timeout)

    def check(self) -> None:
        """Raises the error that has failed the communicator, if any. Works from any thread."""
        c.check(c.comm_query(self._open(), None))

    def dump(self) -> str:
        """Says what each rank last did and what it waits for. Works from any thread."""
        text = ctypes.create_string_buffer(1024 * (self.size + 1))
        c.check(c.comm_dump(self._open(), text, len(text)))
        return text.value.decode(errors="replace")

    def explain(self, collective: str, nbytes: int) -> str:
        """Says how a collective, such as "allreduce", would run and why."""
        text = ctypes.create_string_buffer(1024)
        nbytes = bounded("nbytes", nbytes, 0, sys.maxsize)
        c.check(c.comm_explain(self._open(), collective.encode(), nbytes, text, len(text)))
        return text.value.decode(errors="replace")

    def alloc(self, nbytes: int) -> memoryview:
        """Memory that this host's other ranks read without a copy, freed with its last view."""
        address = c_void_p()
        nbytes = bounded("nbytes", nbytes, 0, sys.maxsize)
        c.check(c.mem_alloc(self._open(), max(nbytes, 1), byref(address)))
        memory = (ctypes.c_char * nbytes).from_address(address.value or 0)
        weakref.finalize(memory, c.mem_free, self._open(), address).atexit = False
        return memoryview(memory).cast("B")

    def abort(self) -> None:
        """Ends running and later calls with an error, on all ranks. Works from any thread."""
        c.comm_abort(self._handle)

    def close(self) -> None:
        """Frees the communicator, as soon as no call or memory from `alloc` uses it.

        It waits for the sends whose requests were dropped, and cancels all other requests.
        """
        handle, self._handle = self._handle, None
        if handle:
            self._end_requests(handle)

    def __enter__(self) -> "Communicator":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error:  # the other ranks must not wait for calls that will never come
            self.abort()
        self.close()

    def __repr__(self) -> str:
        return f"<Communicator rank {self.rank} of {self.size}{'' if self._handle else ', closed'}>"
