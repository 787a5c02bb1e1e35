"""What the result file of an earlier run holds, and which of its bytes stay."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.base.text_file import NOT_TEXT, read_utf8
from mdriver.harness.record import Record
from mdriver.results.reading import check_size, parse_results


class ResumedFile:
    """Reads through the run's own descriptor, since closing another one would drop the lock."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor
        self.is_plain = True  # its bytes are its text in UTF-8, so more can be appended
        check_size(self._text(), str(path))
        self.records, spans, _ = parse_results(self._compared_with_the_file(), str(path))
        self._spans = dict(zip(map(id, self.records), spans, strict=True))
        self._discarded: set[range] = set()
        self.size = spans[-1].stop if spans else 0  # of the text, without what follows the last whole record
        if not self.is_plain and any(NOT_TEXT in piece.decode() for piece in self.kept_text()):
            raise UsageError(f"--resume: {path} holds bytes that are no text; save it as UTF-8")

    @property
    def needs_rewriting(self) -> bool:
        return bool(self._discarded) or not self.is_plain

    def discard(self, records: Iterable[Record]) -> None:
        self._discarded.update(self._spans[id(record)] for record in records)

    def kept_text(self) -> Iterator[bytes]:
        gaps = sorted((span.start, span.stop) for span in self._discarded)
        kept = zip([0, *(stop for _, stop in gaps)], [*(start for start, _ in gaps), self.size], strict=True)
        chunks, chunk, offset = self._text(), b"", 0
        for start, stop in kept:
            while start < stop:
                while start >= offset + len(chunk):
                    offset, chunk = offset + len(chunk), next(chunks, b"")
                    if not chunk:
                        raise UsageError(f"--resume: {self._path} was changed by another program")
                yield (piece := chunk[start - offset : stop - offset])
                start += len(piece)

    def _text(self) -> Iterator[bytes]:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        return read_utf8(self._path, self._descriptor)

    def _compared_with_the_file(self) -> Iterator[bytes]:
        offset = 0
        for chunk in self._text():
            self.is_plain = self.is_plain and os.pread(self._descriptor, len(chunk), offset) == chunk
            offset += len(chunk)
            yield chunk
