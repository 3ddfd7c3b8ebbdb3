"""Measures how cost grows with communicators, ranks, the calls of a group and registrations."""

from __future__ import annotations

import argparse
import os
import statistics
import sys
from itertools import pairwise
from pathlib import Path

import report
from cases import MIB, Verdict
from contestants import CFLAGS, HERE, Unavailable, output_of, tutti_flags
from run import confine_to_two_cores, namespace_prefix

ROUNDS = 5
LIMIT_SECONDS = 120


class Library:
    """One build of Tutti, and growth.c compiled for it."""

    def __init__(self, home: Path, program: Path) -> None:
        self.launcher, self.program = home / "bin/tutti", program
        self.prefix = [*namespace_prefix(), "timeout", str(LIMIT_SECONDS)]
        cc = os.environ.get("CC", "cc")
        output_of([cc, *CFLAGS, str(HERE / "growth.c"), "-o", str(program), *tutti_flags(home)])

    def measure(self, case: str, count: int, ranks: int, transport: str = "shm") -> float:
        launch = [str(self.launcher), "run", "-n", str(ranks), "prlimit", "--nofile=1024"]
        command = [*self.prefix, *launch, str(self.program), case, str(count)]
        return float(output_of(command, {**os.environ, "TUTTI_TRANSPORT": transport}))


def communicators(own: Library) -> list[Verdict]:
    return [
        Verdict(f"used communicators over {t}", "", own.measure("communicators", 2000, 4, t), 2000)
        for t in ("shm", "tcp")
    ]


def split(own: Library, baseline: Library | None) -> list[Verdict]:
    libraries = [own, baseline] if baseline else [own]
    rounds = [[library.measure("split", 50, 4) for library in libraries] for _ in range(ROUNDS)]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    verdicts = [Verdict("a split and its first call", " us", times[0] * 1e6)]
    if baseline:
        verdicts.append(Verdict("the baseline's / that", "x", times[1] / times[0], at_least=10))
    return verdicts


def grow(own: Library) -> list[Verdict]:
    rounds = [[own.measure(case, 20, 9) for case in ("grow", "init")] for _ in range(ROUNDS)]
    grown, fresh = (statistics.median(column) for column in zip(*rounds, strict=True))
    return [
        Verdict("8 ranks to 9, and a first call", " ms", grown * 1e3),
        Verdict("an init of 9 in the same processes / that", "x", fresh / grown, at_least=1),
    ]


def space(own: Library) -> list[Verdict]:
    few, many = (own.measure("space", 4096, ranks) / MIB for ranks in (8, 80))
    return [
        Verdict("address space, 8 ranks", " MiB", few),
        Verdict("address space, 80 ranks", " MiB", many),
        Verdict("80 / 8", "x", many / few, at_most=10),
    ]


def tenfold(own: Library, case: str, counts: list[int]) -> list[Verdict]:
    rounds = [[own.measure(case, count, 2) for count in counts] for _ in range(ROUNDS)]
    columns = zip(counts, zip(*rounds, strict=True), strict=True)
    times = {count: statistics.median(column) for count, column in columns}
    return [Verdict(f"{count:,} {case}", " ms", times[count] * 1e3) for count in counts] + [
        Verdict(f"{more:,} / {fewer:,}", "x", times[more] / times[fewer], at_most=15)
        for fewer, more in pairwise(counts)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="Tutti's build folder")
    parser.add_argument("--baseline", type=Path, help="another Tutti's, to compare splits with")
    args = parser.parse_args()
    confine_to_two_cores()
    folder = args.build.resolve() / "bench"
    folder.mkdir(exist_ok=True)
    own = Library(args.build.resolve(), folder / "growth")
    baseline = args.baseline and Library(args.baseline.resolve(), folder / "growth-baseline")
    cases = {
        "communicators": communicators(own),
        "split": split(own, baseline),
        "grow": grow(own),
        "space": space(own),
        **{c: tenfold(own, c, [1000, 10_000, 100_000]) for c in ("calls", "sends", "streams")},
        "registrations": tenfold(own, "registrations", [300, 3000]),
    }
    rows = [report.summary_row(case, verdict) for case in cases for verdict in cases[case]]
    print(report.table(["Case", "Measure", "Target", "Measured", "Met"], rows, text_columns=3))


if __name__ == "__main__":
    try:
        main()
    except Unavailable as error:
        sys.exit(str(error))
