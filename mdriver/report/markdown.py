"""Text as Markdown that GitHub and GitLab show as it is."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from mdriver.base.printable import printable
from mdriver.results.figures import filled_headings

# No pattern here repeats a group, which would take a hundred bytes for each character of a long message.
_PLAIN_WORDS = re.compile(r"[A-Za-z][A-Za-z0-9 ,;'()_-]*")
_EMPHASIS = re.compile(r"(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# Renderers disagree on what these mean inside a code span in a table, so they stand between spans.
_ENTITIES = {"|": "&#124;", "`": "&#96;", "<": "&lt;"}
_PIECE = re.compile(r"[|`<]|[^|`< ](?:[^|`<]*[^|`< ])?")


def inline(text: str) -> str:
    return text if _PLAIN_WORDS.fullmatch(text) and not _EMPHASIS.search(text) else code(text)


def code(text: str) -> str:
    """Backslashes would not do: only in a code span does an address, an @name or a #number stay without a link."""
    return _PIECE.sub(lambda piece: _ENTITIES.get(piece[0], f"`{piece[0]}`"), " ".join(printable(text).split()))


def code_block(text: str) -> str:
    fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", text)])))
    return f"{fence}text\n{printable(text)}\n{fence}"


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str]) -> Iterator[str]:
    """The cells of `numeric` columns are ours. All others stay text."""
    writers = [str if heading in numeric else code if heading == "command" else inline for heading in headings]
    yield _line(heading if re.fullmatch(r"[A-Za-z0-9 /%+]+", heading) else inline(heading) for heading in headings)
    yield _line("--:" if heading in numeric else "---" for heading in headings)
    for row in rows:
        yield _line(write(text) for write, text in zip(writers, row, strict=True))


def table_of(rows: Sequence[Mapping[str, str]], numeric: Collection[str]) -> list[str]:
    """Its lines, without the empty columns."""
    headings = filled_headings(rows)
    return list(table_lines(headings, ([row[heading] for heading in headings] for row in rows), numeric))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
