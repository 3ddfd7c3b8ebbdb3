"""Tutti's collectives on NumPy arrays and other buffers, and its simulator.

`import tutti_ccl.torch` adds the PyTorch backend.
"""

from ._buffers import Buffer, DType, Op
from ._command import plan, simulate
from ._communicator import Communicator, Config, create_id
from ._errors import (
    AbortedError,
    ArgumentError,
    DeviceError,
    Error,
    MismatchError,
    PeerError,
    SystemError,
    TimeoutError,
    UnsupportedError,
    UsageError,
)
from ._experts import Experts, Routing
from ._messages import ANY_PEER, MessageInfo, Request
from ._ordering import Stream, group
from ._windows import Window

__all__ = [
    "ANY_PEER",
    "AbortedError",
    "ArgumentError",
    "Buffer",
    "Communicator",
    "Config",
    "DType",
    "DeviceError",
    "Error",
    "Experts",
    "MessageInfo",
    "MismatchError",
    "Op",
    "PeerError",
    "Request",
    "Routing",
    "Stream",
    "SystemError",
    "TimeoutError",
    "UnsupportedError",
    "UsageError",
    "Window",
    "create_id",
    "group",
    "plan",
    "simulate",
]
