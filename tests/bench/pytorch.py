"""Measures the PyTorch backend against Gloo, on two cores, with both in the same processes."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from contestants import HERE
from report import figure, size_name, table
from run import confine_to_two_cores, namespace_prefix, parse_sizes

ALLREDUCE_TARGET, STEP_TARGET, OVERHEAD_TARGET_US = 3, 1.4, 3
METHOD = """\
Measured. Times are microseconds a call on the slowest rank: the median over rounds, in each of
which both backends take a turn. all_reduce sums float32 in place, and its input is rewritten before
each call, outside the timing. The step is forward, backward and SGD on six linear layers of
2,048 x 2,048 (25.2 million parameters) with a batch of 8. malloc has its default settings.
The dispatcher's cost is that of PyTorch's fake backend, which does nothing."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="Tutti's build folder")
    add("--ranks", type=int, nargs="+", default=[2, 8], help="the sizes of the jobs (2 8)")
    add("--sizes", type=parse_sizes, default="64:64M", help="sizes, or ranges by fours (64:64M)")
    add("--rounds", type=int, default=5, help="turns for each backend (5)")
    add("--only", choices=["all_reduce", "step"], help="measure just this")
    add("--no-namespace", action="store_true", help="run outside a private network namespace")
    args = parser.parse_args()
    if args.rounds < 1 or min(args.ranks) < 1:
        parser.error("--rounds and --ranks must be at least 1")
    return args


def find_torch() -> str:
    """A Python that has PyTorch."""
    found = subprocess.run([HERE.parent / "python/find-torch"], stdout=subprocess.PIPE, text=True)
    if found.returncode:
        sys.exit(found.returncode)
    return found.stdout.strip()


def run_ranks(
    build: Path, ranks: int, script: list[str], argument: Callable[[str], str], prefix: list[str]
) -> list[str]:
    """Gives the lines of JSON. The ranks are not bound to cores, as under torchrun."""
    command = [*prefix, str(build / "bin/tutti"), "run", "-n", str(ranks), "--no-bind"]
    command += [script[0], str(HERE / script[1])]
    settings = {"PYTHONPATH": str(build.resolve() / "python"), "OMP_NUM_THREADS": "1"}
    settings |= {"GLOO_SOCKET_IFNAME": "lo", "TUTTI_SOCKET_IFNAME": "=lo"}
    with tempfile.TemporaryDirectory() as scratch:
        command.append(argument(f"file://{scratch}/store"))
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"The job of {ranks} ranks failed:\n{done.stderr}")
    return [line for line in done.stdout.splitlines() if line.startswith("{")]


def run_job(args: argparse.Namespace, python: str, ranks: int) -> list[dict]:
    plan = {"sizes": args.sizes if args.only != "step" else [], "rounds": args.rounds}
    plan["step"] = args.only != "all_reduce"
    lines = run_ranks(
        args.build,
        ranks,
        [python, "pytorch_rank.py"],
        lambda store: json.dumps(plan | {"store": store}),
        [] if args.no_namespace else namespace_prefix(),
    )
    return [json.loads(line) for line in lines]


def row(result: dict) -> list[str]:
    gloo, tutti = (statistics.median(result[name]) * 1e6 for name in ("gloo", "tutti"))
    size = result["bytes"]
    target = ALLREDUCE_TARGET if size else STEP_TARGET
    name = f"all_reduce, {size_name(size)}" if size else "DistributedDataParallel step"
    verdict = f"{target}x {'met' if gloo / tutti >= target else 'MISSED'}"
    return [name, figure(gloo), figure(tutti), figure(gloo / tutti, "x"), verdict]


def overhead(args: argparse.Namespace, result: dict) -> str:
    """With a core for each rank, since waits for a core would drown it."""
    programs = args.build / "bin"
    command = [programs / "tutti", "run", "-n", "2", "--no-bind", programs / "all_reduce_perf"]
    command += ["-b", "64", "-e", "64", "-n", "100000", "--json"]
    settings = os.environ | {"TUTTI_SOCKET_IFNAME": "=lo"}
    done = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE, text=True)
    in_c = json.loads(done.stdout)["results"][0]["in_place"]["time_us"]
    tutti, dispatcher = (statistics.median(result[name]) * 1e6 for name in ("tutti", "fake"))
    extra = tutti - in_c - dispatcher
    return (
        f"Of {tutti:.2f} us at 64 B, the C call takes {in_c:.2f} and the dispatcher "
        f"{dispatcher:.2f}. That leaves {extra:.2f}: {OVERHEAD_TARGET_US} us "
        f"{'met' if extra <= OVERHEAD_TARGET_US else 'MISSED'}."
    )


def main() -> None:
    args = parse_arguments()
    python = find_torch()
    confine_to_two_cores()
    print(METHOD)
    for ranks in args.ranks:
        version, *results = run_job(args, python, ranks)
        header = [f"{ranks} ranks, PyTorch {version['torch']}", "Gloo", "Tutti", "Ratio", "Target"]
        print(f"\n{table(header, [row(result) for result in results], 1)}", flush=True)
        for result in results:
            if "fake" in result:
                print(overhead(args, result), flush=True)


if __name__ == "__main__":
    main()
