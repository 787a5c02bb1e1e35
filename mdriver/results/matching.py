"""Finds for each record of a baseline the record of the new run that stands for the same work."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

from mdriver.base.errors import MdriverError
from mdriver.harness.record import Record
from mdriver.ops import supported_op

_Key = Callable[[Record], object]
# Where a pass has several records, as after `--solver all`, like goes with like.
_ALIKE_IN_TURN: tuple[_Key, ...] = (
    lambda record: (record.kernels, record.solver, record.timing, record.seed, *record.files),
    attrgetter("kernels", "solver", "timing", "seed"),
    attrgetter("kernels", "solver"),
    attrgetter("solver"),
    lambda record: None,
)


def matched(old: Sequence[Record], new: Sequence[Record]) -> Iterator[tuple[Record | None, Record | None]]:
    """By command, pass and settings."""
    partners: dict[int, Record] = {}
    before, after = _grouped(old, _problem_of), _grouped(new, _problem_of)
    for problem, records in before.items():
        partners.update((id(a), b) for a, b in _pairs(records, after.get(problem, [])))
    # A line that never parsed has no pass, and gets another command once it is fixed.
    yield from ((record, partners.get(id(record))) for record in old if id(record) in partners or record.pass_name)
    taken = set(map(id, partners.values()))
    yield from ((None, record) for records in after.values() for record in records if id(record) not in taken)


def _pairs(old: list[Record], new: list[Record]) -> list[tuple[Record, Record]]:
    """Among the records of one command and pass."""
    if len(old) == len(new) == 1 and old[0].environment == new[0].environment:  # as nearly always
        return [(old[0], new[0])]
    pairs: list[tuple[Record, Record]] = []
    before, after = _grouped(old, _settings), _grouped(new, _settings)
    for settings, records in before.items():
        pairs += _take_alike(records, after[settings])
    # Earlier releases dropped the settings, so a row without any may stand for one with them.
    left = [records for records in after.values() if records]
    if len(left) == 1:
        pairs += _take_alike(before[frozenset()], left[0], only_if_alone=True)
    return pairs


def _take_alike(old: list[Record], new: list[Record], only_if_alone: bool = False) -> list[tuple[Record, Record]]:
    """Leaves in both lists those that found no partner."""
    pairs: list[tuple[Record, Record]] = []
    for key in _ALIKE_IN_TURN:
        if not (old and new):
            break
        candidates = _grouped(new, key)
        for value, records in _grouped(old, key).items():
            if not only_if_alone or len(records) == len(candidates[value]) == 1:
                pairs += zip(records, candidates[value], strict=False)
        for side, records in enumerate((old, new)):
            taken = {id(pair[side]) for pair in pairs}
            records[:] = [record for record in records if id(record) not in taken]
    return pairs


def _grouped(records: Iterable[Record], key: _Key) -> defaultdict[object, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def _settings(record: Record) -> object:
    return frozenset(record.environment.items())


def _problem_of(record: Record) -> object:
    """`--driver` stores the command of an op that mdriver lacks as it was typed. A later release may have that op."""
    canonical = _canonical_commands(record.command).get(record.pass_name) if record.passes else None
    return canonical or record.command, record.pass_name


@functools.cache
def _canonical_commands(typed: str) -> dict[str | None, str]:
    """By pass."""
    if words := typed.split():
        with contextlib.suppress(MdriverError):
            op = supported_op(words[0])
            problems = op.parse(words[0], op.flags.read(words[1:], {})[0]).problems
            return {problem.pass_name: problem.command for problem in reversed(problems)}
    return {}
