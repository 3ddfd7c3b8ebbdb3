"""Builds schedule files, which `algorithm=` runs and simulates. docs/schedules.md has the rules."""

import operator
import re
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsIndex

from ._command import Name, verify
from ._errors import ArgumentError

__all__ = ["INPUT", "OUTPUT", "SCRATCH", "Place", "Schedule", "peer"]


@dataclass(frozen=True)
class Place:
    """A run of chunks, as in `INPUT[2]` or `OUTPUT[0:4]`, or a link, as in `peer(1)`."""

    _text: str

    def __str__(self) -> str:
        return self._text


def _whole(what: str, value: SupportsIndex) -> int:
    number = operator.index(value)
    if number < 0:
        raise ArgumentError(f"{what} {number} is negative")
    return number


@dataclass(frozen=True)
class _Space:
    _name: str

    def __getitem__(self, chunks: SupportsIndex | slice) -> Place:
        if not isinstance(chunks, slice):
            return Place(f"{self._name}[{_whole('chunk', chunks)}]")
        first = _whole("chunk", chunks.start or 0)
        if chunks.stop is None or chunks.step not in (None, 1) or chunks.stop <= first:
            raise ArgumentError(
                f"a slice of {self._name} needs an end after its start, and no step"
            )
        return Place(f"{self._name}[{first}..{operator.index(chunks.stop) - 1}]")


INPUT, OUTPUT, SCRATCH = _Space("input"), _Space("output"), _Space("scratch")


def peer(rank: SupportsIndex, channel: SupportsIndex = 0) -> Place:
    """The link to a rank. Messages keep their order on each channel, of which there are 32."""
    suffix = f" (channel {_whole('channel', channel)})" if channel else ""
    return Place(f"rank {_whole('rank', rank)}{suffix}")


Places = Place | Iterable[Place | None] | None


def _texts(places: Places) -> list[str]:
    listed = [places] if places is None or isinstance(places, Place) else list(places)
    for place in listed:
        if not isinstance(place, Place | None):
            raise TypeError(f"{place!r} is no place, such as INPUT[0] or peer(1)")
    return [str(place) for place in listed if place is not None]


@dataclass(frozen=True)
class _Step:
    text: str
    lane: int
    origin: str


class Schedule:
    """One collective on a fixed number of ranks, with each block cut into `chunks` chunks.

    It serves calls both in and out of place, unless `in_place` is True or False.
    """

    def __init__(
        self,
        collective: str,
        ranks: int,
        *,
        chunks: int = 1,
        root: int | None = None,
        in_place: bool | None = None,
    ) -> None:
        self._heading = ["tutti-schedule 1", f"collective {collective}"]
        self._heading += [f"ranks {_whole('ranks', ranks)}", f"chunks {_whole('chunks', chunks)}"]
        if root is not None:
            self._heading.append(f"root {_whole('root', root)}")
        self._placement = {None: "", True: " in place", False: " out of place"}[in_place]
        self._origin = _caller()
        self._steps: list[list[_Step]] = [[] for _ in range(ranks)]

    def step(
        self,
        rank: int,
        sources: Places,
        destinations: Places,
        *,
        lane: int = 0,
        buffered: bool = False,
    ) -> None:
        """Adds a rank's next step: it folds the sources in order, and delivers to all destinations.

        None is left out of both. A buffered step sends a copy.
        """
        if not 0 <= rank < len(self._steps):
            raise ArgumentError(f"rank {rank} is out of range for {len(self._steps)} ranks")
        reads, writes = _texts(sources), _texts(destinations)
        if not writes and not any(text.startswith("rank") for text in reads):
            return
        if not reads or not writes:
            raise ArgumentError(
                f"a step of rank {rank} has no {'destination' if reads else 'source'}"
            )
        text = f"{' + '.join(reads)} -> {', '.join(writes)}{' buffered' if buffered else ''}"
        self._steps[rank].append(_Step(text, _whole("lane", lane), _caller()))

    def _lines(self) -> list[tuple[str, str]]:
        """Each with the place in the program that it came from."""
        lines = [(text, self._origin) for text in self._heading]
        for rank, steps in enumerate(self._steps):
            lines += [("", self._origin), (f"rank {rank}{self._placement}:", self._origin)]
            lane = 0
            for step in steps:
                if step.lane != lane:
                    lane = step.lane
                    lines.append((f"  lane {lane}:", step.origin))
                lines.append((f"    {step.text}", step.origin))
        return [*lines, ("", self._origin), ("end", self._origin)]

    def __str__(self) -> str:
        return "".join(f"{text}\n" for text, _ in self._lines())

    def verify(self) -> dict[str, Any]:
        """Returns what `tutti verify --json` says, or raises ArgumentError with what is wrong."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "schedule")
            path.write_text(str(self), encoding="utf-8")
            report = verify(path)
        if report["proved"]:
            return report
        reason = report["error"].removeprefix(str(path))
        lines = self._lines()

        def origin(match: re.Match[str]) -> str:
            return lines[min(int(match[1] or match[2]), len(lines)) - 1][1]

        raise ArgumentError(re.sub(r"^:(\d+)|\bline (\d+)", origin, reason).removeprefix(": "))

    def save(self, path: Name) -> dict[str, Any]:
        """As verify, and then writes the file. One that is not proved is not written."""
        report = self.verify()
        Path(path).write_text(str(self), encoding="utf-8")
        return report


def _caller() -> str:
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename.rpartition('/')[2]}:{frame.f_lineno}"
