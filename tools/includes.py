"""Fails if modules, or folders of lib/, include each other in a circle.

A module is the files that differ only in their suffix, such as ring.c and ring.h.
"""

import argparse
import re
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

# Searched in this order, after the folder of the including file.
ROOTS = ["lib", "lib/include", "backends", "tools", "tests", "."]
SOURCES = ["lib", "backends", "sim", "tools", "tests"]
SUFFIXES = {".c", ".h", ".cpp", ".cu", ".cuh"}


def find_includes(project):
    """Yields each file with each of the project's headers that it includes."""
    for path in sorted(path for top in SOURCES for path in (project / top).rglob("*")):
        if path.suffix not in SUFFIXES:
            continue
        text = path.read_text(encoding="utf-8")
        for mark, name in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', text, re.M):
            folders = [path.parent] if mark == '"' else []
            folders += [project / root for root in ROOTS]
            header = next((f / name for f in folders if (f / name).is_file()), None)
            if header:
                yield path.relative_to(project), header.resolve().relative_to(project)


def modules(source, header):
    return source.with_suffix(""), header.with_suffix("")


def folders(source, header):
    """The two folders of lib/ at which the paths part. Each counts with all that is below it."""
    if source.parts[0] != "lib" or header.parts[0] != "lib":
        return None, None
    a, b = source.parent.parts, header.parent.parts
    shared = 0
    while shared < min(len(a), len(b)) and a[shared] == b[shared]:
        shared += 1
    return Path(*a[: shared + 1]), Path(*b[: shared + 1])


def find_circles(includes, ends_of):
    """Yields circles, each as the includes that form it, until no other is left."""
    graph = defaultdict(dict)
    for source, header in includes:
        a, b = ends_of(source, header)
        if a != b:
            graph[a].setdefault(b, f"{source} includes {header}")
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            yield [graph[a].pop(b) for a, b in pairwise(reversed(error.args[1]))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", nargs="?", type=Path, default=Path(__file__).parent.parent)
    includes = list(find_includes(parser.parse_args().project.resolve()))
    found = False
    for kind, ends_of in (("modules", modules), ("folders", folders)):
        for circle in find_circles(includes, ends_of):
            print(f"A circle of {kind}:", *circle, sep="\n  ")
            found = True
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
