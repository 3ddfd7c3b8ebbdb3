"""Times a put, a signal and a wait between two processes, against MPI's put, flush and flag."""

import argparse
import os
import statistics
from pathlib import Path

from contestants import CFLAGS, HERE, memcpy_settings, mpi_prefix, output_of, tutti_flags
from report import figure, size_name, table
from run import confine_to_two_cores, namespace_prefix, parse_sizes

TARGET = 1.3
METHOD = """\
Measured. Times are microseconds for one direction of a ping-pong, with the rewriting of the input,
which is malloc's: the median of turns. The ratio is the best MPI's time over Tutti's.
"""


def command_for(name: str, build: Path, peers: Path) -> list[str]:
    cc, program = os.environ.get("CC", "cc"), build / "bench" / f"windows-{name}"
    program.parent.mkdir(exist_ok=True)
    sources = [*CFLAGS, str(HERE / "windows.c"), "-o", str(program)]
    if name == "tutti":
        output_of([cc, *sources, *tutti_flags(build)])
        return [str(build / "bin/tutti"), "run", "-n", "2", str(program)]
    prefix = mpi_prefix(name, peers)
    suffix = ".openmpi" if name == "debian" else ""
    flags = ["-DWITH_MPI"] + ([] if name == "debian" else [f"-Wl,-rpath,{prefix}/lib"])
    compilers = os.environ | {"OMPI_CC": cc, "MPICH_CC": cc}
    output_of([f"{prefix}/bin/mpicc{suffix}", *sources, *flags], compilers)
    options = ["-bind-to"] if name == "mpich" else ["--allow-run-as-root", "--bind-to"]
    launcher = [f"{prefix}/bin/mpirun{suffix}", *options, "core", "-n", "2"]
    return ["env", "UCX_TLS=sm,self", *memcpy_settings(), *launcher, str(program)]


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="Tutti's build folder")
    add("--peers", type=Path, default=cache / "tutti/peers", help="where peers are installed")
    add("--sizes", type=parse_sizes, default="64:64M", help="sizes, or ranges by fours (64:64M)")
    add("--turns", type=int, default=5, help="for each library (5)")
    add("--read", action="store_true", help="the target reads all that arrives")
    args = parser.parse_args()
    confine_to_two_cores()
    names = {"debian": "ompi-debian", "ompi": "ompi-conda", "mpich": "mpich", "tutti": "tutti"}
    commands = [command_for(name, args.build.resolve(), args.peers.resolve()) for name in names]
    prefix, words = namespace_prefix(), [str(size) for size in args.sizes]
    words.insert(0, "read" if args.read else "unread")
    turns = [
        [output_of([*prefix, *command, *words]).split() for command in commands]
        for _ in range(args.turns)
    ]
    rows, ratios = [], []
    for i, size in enumerate(args.sizes):
        times = [statistics.median(float(t[c][i]) * 1e6 for t in turns) for c in range(len(names))]
        ratios.append(min(times[:-1]) / times[-1])
        rows.append([size_name(size), *map(figure, times), figure(ratios[-1], "x")])
    mean = statistics.geometric_mean(ratios)
    print(METHOD, table(["Size", *names.values(), "Ratio"], rows), sep="\n")
    print(f"\nGeometric mean {mean:.2f}x: {TARGET}x {'met' if mean >= TARGET else 'MISSED'}.")


if __name__ == "__main__":
    main()
