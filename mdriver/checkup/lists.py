"""The lists of configs/ that a checkup runs, and the order in which it samples the speed sets."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from mdriver.base.digests import PACKAGE
from mdriver.batch.entries import Entry, EntryReader
from mdriver.commands.lib.options import Options
from mdriver.logs import read_commands

# A wheel has them inside the package, and a checkout beside it.
CONFIGS = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
_MOST_USED = ("conv", "gemm", "bnorm")
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def smoke_passes(options: Options) -> list[Entry]:
    return [entry for file in sorted(CONFIGS.glob("smoke*.txt")) for entry in _passes(file, options, ())]


def speed_passes(options: Options, added: Sequence[str]) -> list[Entry]:
    """One of each set in turn, so that however few run, they are a sample of all."""
    files = sorted(CONFIGS.glob("bench/*.txt"), key=lambda file: (not file.name.startswith(_MOST_USED), file.name))
    sets = [_spread(_passes(file, options, added)) for file in files]
    return [entry for turn in zip_longest(*sets) for entry in turn if entry]


def _passes(file: Path, options: Options, added: Sequence[str]) -> list[Entry]:
    """An entry for each. Its place is the one in a checkout."""
    lines = read_commands([file], lambda note: None)
    lines = [replace(line, place=line.place.removeprefix(f"{CONFIGS.parent}/")) for line in lines]
    return [
        replace(entry, items=items)
        for entry in EntryReader(options, added).entries(lines)
        for items in [[item] for item in entry.items] or [[]]
    ]


def _spread(entries: Sequence[Entry]) -> list[Entry]:
    """Neighbours in a set are alike, so each is taken far from the ones before."""
    rest = list(entries)
    return [rest.pop(int(turn * _GOLDEN_RATIO % 1 * len(rest))) for turn in range(len(entries))]
