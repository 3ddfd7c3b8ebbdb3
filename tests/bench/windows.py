"""Times a put, a signal and a wait between two processes, against MPI's put, flush and flag."""

import argparse
import statistics

from contestants import add_folders, lone_commands, output_of
from report import figure, size_name, table
from run import confine_to_two_cores, namespace_prefix, parse_sizes

TARGET = 1.3
METHOD = """\
Measured. Times are microseconds for one direction of a ping-pong, with the rewriting of the input,
which is malloc's: the median of turns. The ratio is the best MPI's time over Tutti's.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folders(parser)
    add = parser.add_argument
    add("--sizes", type=parse_sizes, default="64:64M", help="sizes, or ranges by fours (64:64M)")
    add("--turns", type=int, default=5, help="for each library (5)")
    add("--read", action="store_true", help="the target reads all that arrives")
    args = parser.parse_args()
    names = lone_commands("windows.c", args.build, args.peers, 2, confine_to_two_cores())
    prefix, words = namespace_prefix(), [str(size) for size in args.sizes]
    words.insert(0, "read" if args.read else "unread")
    turns = [
        [output_of([*prefix, *command, *words]).split() for command in names.values()]
        for _ in range(args.turns)
    ]
    rows, ratios = [], []
    for i, size in enumerate(args.sizes):
        times = [statistics.median(float(t[c][i]) * 1e6 for t in turns) for c in range(len(names))]
        ratios.append(min(times[:-1]) / times[-1])
        rows.append([size_name(size), *map(figure, times), figure(ratios[-1], "x")])
    mean = statistics.geometric_mean(ratios)
    print(METHOD, table(["Size", *names, "Ratio"], rows), sep="\n")
    print(f"\nGeometric mean {mean:.2f}x: {TARGET}x {'met' if mean >= TARGET else 'MISSED'}.")


if __name__ == "__main__":
    main()
