"""Replaces each line of a batch with a line for each point of its sweep."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.base.errors import MdriverError, UnsupportedError, UsageError, abridged, suggest
from mdriver.batch.entries import Entry, EntryReader
from mdriver.batch.points import Point, SweptLine
from mdriver.commands.lib.axes import COMMON_NAMES, MOST_POINTS, Axis
from mdriver.commands.lib.options import VALUE_COUNTS, read_options
from mdriver.commands.lib.request import Request
from mdriver.core.flags import Flag, read_value, separate_options
from mdriver.harness.record import Sweep
from mdriver.ops import find_op

MOST_COMMANDS = 50_000
_NUMBER = re.compile(r"[+-]?[0-9.]+")


def swept(entries: Sequence[Entry], reader: EntryReader) -> list[Entry]:
    """Raises, before anything runs, if the sweep is too large or is mistyped."""
    sweeps = [_sweep_of(entry, reader) for entry in entries]
    lines = [line for line, _ in sweeps if line]
    if not lines:
        return list(entries)
    if (count := sum(line.size for line in lines)) > MOST_COMMANDS:
        raise UsageError(f"--vary: this sweep has {count:,} commands, and the limit is {MOST_COMMANDS:,}; split it")
    by_axis: dict[Axis, list[SweptLine]] = defaultdict(list)
    for line, axes in sweeps:
        for axis in axes:
            by_axis[axis] += [line] if line else []
    for axis, its_lines in by_axis.items():
        _check_axis(axis, its_lines)
    for line in lines:
        line.check_no_clash()
    found: list[Entry] = []
    for entry, (line, _) in zip(entries, sweeps, strict=True):
        found += _at_each_point(entry, line, reader, len(found) + 1) if line else [entry]
    return found


def _sweep_of(entry: Entry, reader: EntryReader) -> tuple[SweptLine | None, Sequence[Axis]]:
    """A line that cannot be read has none, and is reported as in any batch."""
    if not (reader.options.vary or any("--vary" in text for text in (entry.line.text, *reader.added))):
        return None, ()
    try:
        words = entry.line.words()
        axes = read_options(separate_options([*words[1:], *reader.added], VALUE_COUNTS)[1], reader.options).vary
        line = SweptLine(op, words, reader.added, axes) if axes and (op := find_op(words[0])) else None
    except MdriverError:
        return None, ()
    if (points := math.prod(len(axis.values) for axis in axes)) > MOST_POINTS:
        raise UsageError(f"--vary: this sweep has {points:,} points, and the limit is {MOST_POINTS:,}; split it")
    return line, axes if line else ()


def _check_axis(axis: Axis, lines: Sequence[SweptLine]) -> None:
    """A name that no op knows is a typo, and so is a word that none takes. A number out of range is a point."""
    ops = {line.op.name: line for line in lines}
    for name in axis.names:
        if not any(name in line.names for line in lines):
            raise UsageError(f"--vary {name}: {_why_unknown(name, list(ops.values()))}")
        flags = [flag for line in ops.values() if (flag := line.flag_named(name))]
        for value in (value for value in axis.values if flags and not _NUMBER.fullmatch(value)):
            if len(faults := list(_faults(flags, value))) == len(flags):
                raise UsageError(f"--vary {axis}: {faults[0]}")


def _faults(flags: Sequence[Flag], value: str) -> Iterator[UsageError]:
    for flag in flags:
        try:
            read_value(flag, value)
        except UsageError as error:
            yield error


def _why_unknown(name: str, lines: Sequence[SweptLine]) -> str:
    ops = abridged([line.op.name for line in lines], 5)
    if name in COMMON_NAMES:
        return f"there is no {name} to vary in {ops}"
    if f"--{name}" in VALUE_COUNTS:
        return f"--{name} is one of mdriver's options, and no flag" + "; use --solver A,B" * (name == "solver")
    known = [*COMMON_NAMES, *(flag.long for line in lines for flag in line.op.flags)]
    return f"there is no such flag in {ops}{suggest(name, known)}"


def _at_each_point(entry: Entry, line: SweptLine, reader: EntryReader, first_number: int) -> list[Entry]:
    rest = line.rest

    def at(number: int, point: Point) -> Entry:
        sweep = Sweep(
            rest, {str(axis): value for axis, value in point.items() if len(axis.values) > 1}, line.unaffected_by
        )
        named = replace(entry.line, text=f"{rest} ({sweep})".removesuffix(" ()"))  # in place of a command
        try:
            return replace(reader.entry(number, named, line.words_at(point)), sweep=sweep)
        except MdriverError as error:
            return Entry(number, named, error, [], sweep)

    points = [at(number, point) for number, point in enumerate(line.points(), start=first_number)]
    if not any(isinstance(one.request, Request) for one in (entry, *points)):
        return [replace(entry, request=points[0].request)]  # the fault is the line's own
    # Equal problems run once only if they are equal at every point, or a total would count their calls unevenly.
    problems = defaultdict(list)
    for item in (item for one in points for item in one.items):
        problems[item.job.problem.pass_name].append((item.job.problem.command, item.job.manner))
    series = {name: hash(tuple(found)) for name, found in problems.items()}
    for one in points:
        if isinstance(one.request, MdriverError):
            one.request = UnsupportedError(str(one.request))
        for item in one.items:
            item.series = series[item.job.problem.pass_name]
            item.job = replace(item.job, skips_if_too_large=True)
    return points
