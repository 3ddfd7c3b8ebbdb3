"""Compiles the backend against the installed PyTorch, which has no stable C++ interface."""

import fcntl
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import torch

from .._errors import SystemError, UnsupportedError
from .._library import PREFIX

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
SOURCES, INSTALLED = Path(__file__).parent / "csrc", PREFIX / "lib"
TORCH = Path(torch.__file__).parent
PROGRESS_SECONDS = 10
AHEAD = "or build it beforehand, with `python -m tutti_ccl.torch` where there is one"


def _file_name() -> str:
    """It names all that the build depends on."""
    digest = hashlib.sha256()
    for source in [*sorted(SOURCES.iterdir()), PREFIX / "include/tutti.h", Path(__file__)]:
        digest.update(source.read_bytes())
    library = (TORCH / "lib/libtorch_cpu.so").stat().st_size
    digest.update(f"{torch.__version__} {torch.version.git_version} {library}".encode())
    return f"backend-{digest.hexdigest()[:16]}{sysconfig.get_config_var('EXT_SUFFIX')}"


def _cache() -> Path:
    """Code is loaded from there, so the stand-in for a home must be this user's alone."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(home, "tutti")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK) or (folder / _file_name()).exists():
            return folder
    except OSError:
        pass
    folder = Path(tempfile.gettempdir(), f"tutti-{os.geteuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise SystemError(
            f"cannot write to {home}, and {folder} is not private: set XDG_CACHE_HOME"
        )
    return folder


def compile_flags() -> list[str]:
    python = Path(sysconfig.get_path("include"))
    if not (python / "Python.h").exists():
        raise UnsupportedError(
            f"the PyTorch backend is compiled on first use, but {python} has no Python.h: install "
            f"it (Debian's python3-dev), {AHEAD}"
        )
    roots = [TORCH / "include"]
    roots += [
        prefix / "include" for prefix in TORCH.parents[3:4] if (prefix / "conda-meta").exists()
    ]
    folders = [*roots, *(root / "torch/csrc/api/include" for root in roots), python]
    flags = [f"-isystem{folder}" for folder in folders] + [f"-I{PREFIX / 'include'}"]
    flags.append("-std=c++20" if VERSION >= (2, 10) else "-std=c++17")
    flags.append(f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}")
    for name in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI"):
        if value := getattr(torch._C, f"_PYBIND11_{name}", None):
            flags.append(f'-DPYBIND11_{name}="{value}"')
    return flags


def _command(output: str) -> list[str]:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise UnsupportedError(
            f"the PyTorch backend is compiled on first use, but there is no compiler "
            f"{compiler[0]}: install one (Debian's g++), name it in CXX, {AHEAD}"
        )
    command = [*compiler, *compile_flags(), "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden"]
    command += ["-shared", str(SOURCES / "module.cpp"), "-o", output]
    # They are loaded by then, so it needs no path to them.
    command += [f"-L{TORCH / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch_python", "-ldl"]
    return [*command, str(PREFIX / "lib/libtutti.so.0")]


def _say(text: str) -> None:
    print(f"tutti: {text}", file=sys.stderr, flush=True)


def _compile(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        made, began = f"{scratch}/{path.name}", time.monotonic()
        command = _command(made)
        _say(f"compiling the backend for PyTorch {torch.__version__}, once, into {path.parent}")
        with subprocess.Popen(command, stderr=subprocess.PIPE, errors="replace") as compiler:
            while compiler.returncode is None:
                try:
                    complaints = compiler.communicate(timeout=PROGRESS_SECONDS)[1]
                except subprocess.TimeoutExpired:
                    _say(f"still compiling after {time.monotonic() - began:.0f} s")
        if compiler.returncode:
            raise UnsupportedError(
                f"the backend does not compile for PyTorch {torch.__version__}:\n"
                f"{shlex.join(command)}\n{complaints[:4000]}"
            )
        os.replace(made, path)
    _say(f"compiled in {time.monotonic() - began:.0f} s")


def _build(folder: Path) -> Path:
    """Of ranks that start together, one compiles. A killed one's lock goes with it."""
    path = folder / _file_name()
    if path.exists():
        return path
    with open(folder / "backend.lock", "w") as lock:
        with suppress(OSError):  # without locks each compiles, and the last replaces the others
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _compile(path)
    return path


def build_ahead() -> Path:
    """Inside the package, any user of an image finds it."""
    return _build(INSTALLED if os.access(INSTALLED, os.W_OK) else _cache())


def load() -> ModuleType:
    path = INSTALLED / _file_name()
    path = path if path.exists() else _build(_cache())
    spec = importlib.util.spec_from_file_location("_tutti_backend", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
