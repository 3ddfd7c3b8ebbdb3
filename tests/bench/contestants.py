"""Who runs the timing loop, and how each is installed, compiled and started."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CFLAGS = ["-std=c11", "-D_GNU_SOURCE", "-O3", "-march=native"]
LOOP = ("loop.c", "data.c", "distance.c")
CONDA_PACKAGES = {"ompi": ["openmpi", "ucc"], "mpich": ["mpich"]}


@dataclass(frozen=True)
class Workload:
    collective: str = "allreduce"
    ranks: int = 2
    transport: str = "shm"
    input: str = "rewrite"  # or keep; or read, which rewrites it and also reads the result
    dtype: str = "float32"
    op: str = "sum"
    largest_only: bool = False
    largest: int | None = None  # larger sizes are left out
    opencl: bool = False  # the buffers are on the default OpenCL device

    def sizes(self, asked: list[int]) -> list[int]:
        sizes = [size for size in asked if size <= (self.largest or size)] or asked[:1]
        return sizes[-1:] if self.largest_only else sizes


@dataclass(frozen=True)
class Contestant:
    name: str
    program: str  # tutti, baseline, bare, or an MPI: debian, ompi or mpich
    shared: bool = False
    ucc: bool = False

    @property
    def is_peer(self) -> bool:
        return self.program not in ("tutti", "baseline", "bare")

    def can_run(self, workload: Workload) -> bool:
        return workload.transport == "shm" or not (self.ucc or self.program == "mpich")


CONTESTANTS = {
    contestant.name: contestant
    for contestant in [
        Contestant("tutti", "tutti"),
        Contestant("tutti-shared", "tutti", shared=True),
        Contestant("baseline", "baseline"),
        Contestant("baseline-shared", "baseline", shared=True),
        Contestant("ompi-debian", "debian"),
        Contestant("ompi-conda", "ompi"),
        Contestant("ompi-ucc", "ompi", ucc=True),
        Contestant("mpich", "mpich"),
        Contestant("bare", "bare"),
        Contestant("bare-shared", "bare", shared=True),
        Contestant("memcpy", "bare"),
    ]
}


class Unavailable(Exception):
    """A program cannot be had on this machine; the message says why."""


def output_of(command: list[str], env: dict[str, str] | None = None) -> str:
    try:
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout
    except OSError as error:
        raise Unavailable(f"{command[0]}: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        raise Unavailable(
            f"{command[0]} failed: {' '.join(error.stderr.split())[-600:]}"
        ) from error


def mpi_prefix(name: str, peers: Path) -> Path:
    if name == "debian":
        return Path("/usr")
    prefix = peers / name
    if not (prefix / "bin/mpirun").exists():
        if not shutil.which("micromamba"):
            raise Unavailable("micromamba is needed to install it")
        print(f"Installing {name} from conda-forge in {prefix}", file=sys.stderr)
        create = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge"]
        output_of(create + CONDA_PACKAGES[name])
    return prefix


@dataclass(frozen=True)
class Program:
    """The timing loop, compiled for one library."""

    path: str
    launcher: str = ""
    version: str = ""


def tutti_flags(build: Path) -> list[str]:
    include = HERE.parents[1] / "lib/include"
    return [f"-I{include}", f"-L{build}/lib", "-ltutti", f"-Wl,-rpath,{build}/lib"]


def compile_program(name: str, path: Path, home: Path, arguments: list[str]) -> Program:
    """Every program gets the same compiler and flags, whatever its MPI was built with. `home` is
    the build folder of a Tutti, or where the peers are."""
    cc = os.environ.get("CC", "cc")
    path.parent.mkdir(exist_ok=True)
    compiler, launcher, flags = cc, "", []
    if name in ("tutti", "baseline"):
        launcher, flags = str(home / "bin/tutti"), tutti_flags(home)
    elif name != "bare":
        prefix = mpi_prefix(name, home)
        suffix = ".openmpi" if name == "debian" else ""  # plain mpicc may be another MPI's
        compiler, launcher = (f"{prefix}/bin/{tool}{suffix}" for tool in ("mpicc", "mpirun"))
        flags = ["-DWITH_MPI"] + ([] if name == "debian" else [f"-Wl,-rpath,{prefix}/lib"])
    env = {**os.environ, "OMPI_CC": cc, "MPICH_CC": cc}
    output_of([compiler, *CFLAGS, *arguments, "-o", str(path), *flags], env)
    words = output_of([launcher, "--version"]).split() if launcher else []
    return Program(str(path), launcher, next((word for word in words if word[0].isdigit()), ""))


def build_program(name: str, opencl: bool, build: Path, home: Path) -> Program:
    adapter = {"tutti": "tutti", "baseline": "tutti", "bare": "bare"}.get(name, "mpi")
    arguments = [str(HERE / source) for source in LOOP]
    if opencl:
        backends = HERE.parents[1] / "backends"
        adapter += "_opencl"
        arguments += [f"-I{backends}", str(backends / "opencl/driver.c"), str(HERE / "opencl.c")]
    arguments.append(str(HERE / f"adapter_{adapter}.c"))
    return compile_program(
        name, build / "bench" / (f"{name}-opencl" if opencl else name), home, arguments
    )


def open_mpi_options(contestant: Contestant, workload: Workload, version: str) -> list[str]:
    if contestant.ucc:
        mca = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
        mca |= {"coll_ucc_enable": "1", "coll_ucc_priority": "100"}
    elif workload.transport == "tcp":
        mca = {"pml": "ob1", "btl": "self,tcp", "btl_tcp_if_include": "lo"}
    else:
        mca = {"pml": "ob1", "btl": "self,vader" if version.startswith("4.") else "self,sm"}
    options = ["--allow-run-as-root", "--bind-to", "core" if workload.ranks == 2 else "none"]
    if workload.ranks > 2:
        options.append("--oversubscribe")
        mca["mpi_yield_when_idle"] = "1"
    return options + [word for setting in mca.items() for word in ("--mca", *setting)]


def memcpy_settings() -> list[str]:
    """On AMD's Zen 3, glibc's `rep movsb` is slow at some distances between source and destination,
    which costs MPICH a factor of four on malloc's buffers. Everyone but Tutti is spared that."""
    amd = "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    return ["GLIBC_TUNABLES=glibc.cpu.x86_rep_movsb_threshold=0x7fffffff"] if amd else []


def start_command(
    contestant: Contestant, program: Program, workload: Workload, cpus: list[int]
) -> list[str]:
    """The program behind the contestant's launcher."""
    ranks = ["-n", str(workload.ranks)]
    settings = ["UCX_TLS=sm,self", *memcpy_settings()]
    if contestant.program == "bare":
        launcher = []
    elif contestant.program in ("tutti", "baseline"):
        settings = [f"TUTTI_TRANSPORT={workload.transport}"]
        launcher = [program.launcher, "run", *ranks]
    elif contestant.program == "mpich":
        launcher = [program.launcher, *ranks, "-bind-to", "core" if workload.ranks == 2 else "none"]
        if workload.ranks > 2:  # without this it spins away each time slice
            throttle = "MPIR_CVAR_CH4_PROGRESS_THROTTLE"
            settings += [f"{throttle}=1", f"{throttle}_NO_PROGRESS_COUNT=1"]
    else:
        options = open_mpi_options(contestant, workload, program.version)
        launcher = [program.launcher, *ranks, *options]
    # Many ranks must stay on the two cores, but an MPI launcher may widen its affinity.
    taskset = ["taskset", "-c", ",".join(map(str, cpus))]
    return ["env", *settings, *launcher, *(taskset if workload.ranks > 2 else []), program.path]


def loop_command(
    contestant: Contestant, program: Program, workload: Workload, cpus: list[int]
) -> list[str]:
    """The command line of loop.c, less its time and sizes."""
    return [
        *start_command(contestant, program, workload, cpus),
        "copy" if contestant.name == "memcpy" else workload.collective,
        workload.dtype,
        workload.op,
        "shared" if contestant.shared else "private",
        workload.input,
    ]


def add_folders(parser: argparse.ArgumentParser) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    add = parser.add_argument
    add("--build", type=Path, required=True, help="Tutti's build folder")
    add("--peers", type=Path, default=cache / "tutti/peers", help="where peers are installed")


def lone_commands(
    source: str, build: Path, peers: Path, ranks: int, cpus: list[int]
) -> dict[str, list[str]]:
    """For a benchmark of one file, which has both Tutti's calls and MPI's. Tutti comes last."""
    commands = {}
    for name in ("ompi-debian", "ompi-conda", "ompi-ucc", "mpich", "tutti"):
        contestant = CONTESTANTS[name]
        path = build.resolve() / "bench" / f"{Path(source).stem}-{contestant.program}"
        home = (peers if contestant.is_peer else build).resolve()
        program = compile_program(contestant.program, path, home, [str(HERE / source)])
        commands[name] = start_command(contestant, program, Workload(ranks=ranks), cpus)
    return commands
