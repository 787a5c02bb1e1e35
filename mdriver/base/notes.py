"""Notes on many lines of a file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

_MOST_REPEATS = 3


def placed_once(notes: Iterable[tuple[str | None, str]]) -> Iterator[str]:
    """Each behind its place. One that many places share stands only at the first."""
    places: dict[str, dict[str | None, None]] = defaultdict(dict)
    for place, note in notes:
        places[note][place] = None
    for note, (first, *others) in places.items():
        if first is None:  # the command line
            yield note
        elif len(others) < _MOST_REPEATS:
            yield from (f"{place}: {note}" for place in (first, *others))
        else:
            yield f"{first} and {len(others)} more: {note}"
