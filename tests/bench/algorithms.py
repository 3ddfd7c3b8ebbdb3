#!/usr/bin/env python3
"""Prints, as Markdown, the simulated time of every algorithm on eight nodes of each topology."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

NODES = "8"
# Eight racks of gb200-nvl72 have 576 ranks, on which many algorithms would only be estimated.
SHIPPED = ["dgx1-v100", "dgx-a100", "dgx-h100", "mi300x", "ascend-910b", "aws-p4d", "aws-p5"]
SHIPPED += ["pcie-8gpu", "cpu-ethernet"]
# The collective, its size, the unit of its times, and whether to synthesise one too.
TABLES = [
    ("allreduce", "64K", "us", False),
    ("allreduce", "1G", "ms", True),
    ("allgather", "1G", "ms", True),
    ("broadcast", "64K", "us", False),
    ("alltoall", "64K", "us", False),
]


def ask(tutti: Path, *words: str) -> Any:
    return json.loads(subprocess.check_output([tutti, *words, "--json"]))


def column(tutti: Path, topology: str, table: tuple[str, str, str, bool]) -> dict[str, str]:
    collective, size, unit, synthesise = table
    question = [topology, "--nodes", NODES, "--collective", collective]
    names = [a["name"] for a in ask(tutti, "info")["algorithms"] if collective in a["collectives"]]
    pick, *rows = ask(
        tutti, "sim", *question, "--sizes", size, "--algorithm", ",".join(["auto", *names])
    )
    times = {f"`{row['algorithm']}`": row["time_us"] for row in rows}
    if synthesise:
        found = ask(tutti, "synth", *question, "--size", size, "-o", os.devnull)
        times |= {"Synthesised": found["time_us"], "Bound": found["bound_us"]}
    cells = {}
    for name, time in times.items():
        value = time / (1e3 if unit == "ms" else 1)
        text = f"{value:.3g}" if value < 100 else f"{value:,.0f}"
        cells[name] = f"**{text}**" if name == f"`{pick['algorithm']}`" else text
    return cells


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("topologies", nargs="*", default=["dgx-h100"], help="or all")
    options = parser.parse_args()
    topologies = SHIPPED if options.topologies == ["all"] else options.topologies
    for table in TABLES:
        columns = [column(options.build / "bin/tutti", name, table) for name in topologies]
        print(f"| {table[0]} of {table[1]}, {table[2]} | {' | '.join(topologies)} |")
        print("|---" * (len(columns) + 1) + "|")
        for name in columns[0]:
            print(f"| {name} | {' | '.join(cells[name] for cells in columns)} |")
        print(flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
