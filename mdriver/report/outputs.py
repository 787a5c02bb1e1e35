"""The files that `-o` and `--format` ask for."""

from collections.abc import Sequence
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.report.destination import Destination
from mdriver.report.formats import Formats
from mdriver.results.writing import STDOUT


class Outputs:
    """Refuses before any work is done."""

    def __init__(
        self, formats: Formats, paths: Sequence[Path], format_name: str | None, force: bool, inputs: Sequence[Path]
    ) -> None:
        if format_name and len(paths) > 1:
            raise UsageError("--format goes with one -o; of several, each suffix names its own")
        self._outputs = [
            (Destination(path, force, inputs), formats.renderer(format_name or formats.name_for(path)))
            for path in paths or [STDOUT] * bool(format_name)
        ]
        self.take_stdout = any(destination.is_stdout for destination, _ in self._outputs)

    def write(self, subject: object) -> None:
        for destination, render in self._outputs:
            destination.write(render(subject).encode())
