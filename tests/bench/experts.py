"""Times a dispatch and a combine, against a C loop on MPI_Alltoallv and against PyTorch on Gloo."""

import argparse
import json
import statistics

from contestants import add_folders, lone_commands, output_of
from pytorch import find_torch, run_ranks
from report import figure, table
from run import confine_to_two_cores, namespace_prefix

MPI_TARGET, GLOO_TARGET = 2, 3
METHOD = """\
Measured. Times are microseconds from one barrier to the next, as medians: hidden 7168, top 8 of 256
experts, bfloat16, and 128 tokens a rank, which are rewritten and get new choices in every round.
The ratio is the best peer's time for both calls over this row's."""


def show(title: str, times: dict[str, list[float]], target: float) -> None:
    best = min(sum(calls) for name, calls in times.items() if not name.startswith("tutti"))
    rows = []
    for name, calls in times.items():
        ratio = best / sum(calls)
        verdict = f"{target}x {'met' if ratio >= target else 'MISSED'}"
        rows.append([name, *(figure(t * 1e6) for t in calls), figure(ratio, "x")])
        rows[-1].append(verdict if name.startswith("tutti") else "")
    print(f"\n{table([title, 'Dispatch', 'Combine', 'Ratio', 'Target'], rows, 1)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folders(parser)
    add = parser.add_argument
    add("--ranks", type=int, nargs="+", choices=[1, 2, 4, 8], default=[2, 8], help="(2 8)")
    add("--turns", type=int, default=3, help="for each library in C (3)")
    add("--only", choices=["c", "pytorch"], help="measure just this")
    args = parser.parse_args()
    cpus = confine_to_two_cores()
    print(METHOD)
    for ranks in args.ranks if args.only != "pytorch" else []:
        commands = lone_commands("experts.c", args.build, args.peers, ranks, cpus)
        turns = [
            {name: output_of([*namespace_prefix(), *c]).split() for name, c in commands.items()}
            for _ in range(args.turns)
        ]
        times = {
            name: [statistics.median(float(t[name][call]) for t in turns) for call in (0, 1)]
            for name in commands
        }
        show(f"{ranks} ranks in C", times, MPI_TARGET)
    for ranks in args.ranks if args.only != "c" else []:
        script = [find_torch(), "experts_rank.py"]
        lines = run_ranks(args.build, ranks, script, lambda store: store, namespace_prefix())
        show(f"{ranks} ranks in PyTorch", json.loads(lines[-1]), GLOO_TARGET)


if __name__ == "__main__":
    main()
