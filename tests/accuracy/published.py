#!/usr/bin/env python3
"""Compares `tutti sim --like nccl` with published runs of nccl-tests and rccl-tests.

  leave-out  predicts each run with costs fitted to the other runs alone, and then prints the
             costs of the shipped machines, which are fitted to all
  shipped    checks the shipped costs on a few sizes
  quick      is leave-out for one run

TUTTI_TEST_DATA names a folder with measurements/index.csv and a CSV file for each run.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LARGE = 32 << 20
TARGETS = {False: 0.12, True: 0.05}  # by whether a size is large
SKIPPED = 77

# By the start of a run's name.
MACHINES = {
    "a100": "dgx-a100",
    "dgxa100": "dgx-a100",
    "h100": "dgx-h100",
    "p4de": "aws-p4d",
    "p5": "aws-p5",
    "mi300x": "mi300x",
    "v100": "dgx1-v100",
    "polaris": "polaris",
    "rtx4090": "rtx4090-8gpu",
}
# These have another machine's GPUs, so only their networks are fitted.
GPUS_OF = {"aws-p4d": "dgx-a100", "aws-p5": "dgx-h100", "polaris": "dgx-a100"}
# NCCL's own assumption, since the default has seen every run.
START = {"network_hop": "2.3 us"}
# What the shipped machines say of NCCL's protocols, which is not fitted.
PROTOCOLS = {"aws-p4d": {"no_ll": "true", "no_ll128": "true"}, "polaris": {"no_ll128": "true"}}

Errors = list[tuple[int, float]]  # bytes, and simulated / measured - 1


@dataclass
class Run:
    name: str
    machine: str
    program: str
    nodes: int
    ranks: int
    ranks_per_thread: int
    rows: list[tuple[int, float, float]]  # bytes, us and busbw

    @property
    def collective(self) -> str:
        return self.program.replace("all_", "all")

    def log(self) -> str:
        """The run as nccl-tests printed it."""
        lines = [f"# {self.program}_perf", f"# nThread 1 nGpus {self.ranks_per_thread}"]
        for rank in range(self.ranks):
            lines.append(f"# Rank {rank} Pid 1 on node{rank * self.nodes // self.ranks} device 0")
        for size, time, busbw in self.rows:
            lines.append(f"{size} {size // 4} float {time} {size / time / 1e3:.2f} {busbw:.2f}")
        return "\n".join(lines)


def read_runs(folder: Path) -> list[Run]:
    runs = []
    for entry in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        name = entry["file"].removesuffix(".csv")
        machine = MACHINES.get(name.split("-")[0])
        if machine is None:
            print(f"# {name} is left out: no such machine is shipped")
            continue
        table = csv.DictReader((folder / entry["file"]).read_text().splitlines())
        rows = [(int(r["bytes"]), float(r["time_us"]), float(r["busbw_gbs"])) for r in table]
        nodes, each = int(entry["nodes"]), int(entry["gpus_per_node"])
        threaded = each if entry["launch"].startswith("one process drives") else 1
        runs.append(Run(name, machine, entry["collective"], nodes, nodes * each, threaded, rows))
    return runs


class Study:
    def __init__(self, tutti: str) -> None:
        self.tutti = tutti
        self.fitted: dict[tuple[str, ...], dict[str, str]] = {}

    def output(self, *arguments: str) -> str:
        return subprocess.check_output([self.tutti, *arguments], text=True)

    def calibrate(self, runs: list[Run], start: dict[str, str], *flags: str) -> dict[str, str]:
        """Never starts from the shipped costs, which have seen every run."""
        key = (block(start), *(run.name for run in runs))
        if runs and key not in self.fitted:
            with tempfile.NamedTemporaryFile("w") as log:
                log.write("\n".join(run.log() for run in runs))
                log.flush()
                report = self.output(
                    "calibrate", runs[0].machine, log.name, f"--set=nccl={block(start)}", *flags
                )
            pairs = report.split("nccl: ")[1].strip("{}\n").split(", ")
            self.fitted[key] = dict(pair.split(": ") for pair in pairs)
        return self.fitted.get(key, start)

    def own_costs(self, machine: str, known: list[Run]) -> dict[str, str]:
        own = [run for run in known if run.machine == machine]
        given = START | PROTOCOLS.get(machine, {})
        if machine not in GPUS_OF:
            return self.calibrate(own, given)
        theirs = self.own_costs(GPUS_OF[machine], known)
        gpus = {key: value for key, value in theirs.items() if not key.startswith("network")}
        return self.calibrate(own, gpus | given, "--fit=network_hop,network_efficiency")

    def costs(self, machine: str, known: list[Run]) -> dict[str, str]:
        """Where no run shows a network's latency, it is the median of the others'."""
        shown = {run.machine for run in known if run.nodes > 1 and run.rows[0][0] < LARGE}
        costs = self.own_costs(machine, known)
        if machine in shown or not shown:
            return costs
        hops = [float(self.own_costs(m, known)["network_hop"].split()[0]) for m in sorted(shown)]
        return costs | {"network_hop": f"{statistics.median(hops):.2f} us"}

    def errors(self, run: Run, costs: dict[str, str] | None, stride: int = 1) -> Errors:
        rows = run.rows[::-stride][::-1]
        settings = [] if costs is None else [f"--set=nccl={block(costs)}"]
        answer = self.output(
            *["sim", run.machine, "--like=nccl", "--json", f"--nodes={run.nodes}", *settings],
            f"--set=nccl.ranks_per_thread={run.ranks_per_thread}",
            f"--collective={run.collective}",
            "--sizes=" + ",".join(str(row[0]) for row in rows),
        )
        pairs = zip(rows, json.loads(answer), strict=True)
        return [(size, simulated["time_us"] / time - 1) for (size, time, _), simulated in pairs]


def block(costs: dict[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in costs.items()) + "}"


def report(name: str, errors: Errors) -> bool:
    """Prints the median errors, and says whether they meet the targets."""
    met = True
    print(f"{name:36}", end="")
    for large, target in TARGETS.items():
        sizes = [abs(error) for size, error in errors if (size >= LARGE) == large]
        print(f"{statistics.median(sizes):10.1%} of {len(sizes):3}" if sizes else " " * 17, end="")
        met &= not sizes or statistics.median(sizes) <= target
    print(flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tutti", help="the tutti program")
    parser.add_argument("mode", choices=["leave-out", "shipped", "quick"])
    parser.add_argument("--verbose", action="store_true", help="print the error at each size")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs to judge at once")
    options = parser.parse_args()
    data = os.environ.get("TUTTI_TEST_DATA")
    if not data or not Path(data, "measurements/index.csv").exists():
        print("Skipped: TUTTI_TEST_DATA names no folder with measurements/index.csv")
        return SKIPPED
    runs = read_runs(Path(data, "measurements"))
    study = Study(options.tutti)
    if options.mode == "quick":
        runs = [run for run in runs if run.machine == "dgx-h100" and run.nodes <= 2]
    print(f"# {'Median error':34}{'below 32 MiB':>17}{'from 32 MiB up':>17}")
    pooled: Errors = []
    of_known_machines: Errors = []

    def judge(run: Run) -> Errors:
        if options.mode == "shipped":
            return study.errors(run, None, stride=1 if options.verbose else 4)
        return study.errors(run, study.costs(run.machine, [r for r in runs if r is not run]))

    judged = runs[-1:] if options.mode == "quick" else runs
    results = ThreadPoolExecutor(options.jobs).map(judge, judged)
    for run, errors in zip(judged, results, strict=True):
        report(run.name, errors)
        if options.verbose:
            print("   ", *(f"{error:+.0%}" for _, error in errors))
        pooled += errors
        of_known_machines += errors if run.machine in GPUS_OF.values() else []
    met = report("all", pooled) and bool(pooled)
    if options.mode == "leave-out":
        report("those of dgx-a100 and dgx-h100", of_known_machines)
        for machine in sorted(set(MACHINES.values())):
            print(f"{machine}: nccl: {block(study.costs(machine, runs))}", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
