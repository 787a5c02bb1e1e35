"""Which formats there are. Each is a module with a function `render`, loaded when it is asked for."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mdriver.base.errors import RunError, UsageError

_SUFFIXES = {"markdown": "md", "junit": "xml"}
_OTHER_NAMES = {"md": "markdown", "xml": "junit", "htm": "html"}


class Formats(NamedTuple):
    package: str
    names: tuple[str, ...]
    has_plots: bool = False  # by matplotlib

    @property
    def spellings(self) -> list[str]:
        return [*self.names, *(other for other, name in _OTHER_NAMES.items() if name in self.names)]

    @property
    def suffixes(self) -> str:
        *others, last = (f".{_SUFFIXES.get(name, name)}" for name in self.names)
        return f"{', '.join(others)} or {last}"

    def name_for(self, output: Path) -> str:
        name = output.suffix.lower().removeprefix(".") or "markdown"
        if name not in self.spellings:
            raise UsageError(f"-o: {output.suffix} names no format; use {self.suffixes}, or add --format")
        return name

    def renderer(self, name: str) -> Callable[[Any], str]:
        if (name := _OTHER_NAMES.get(name, name)) == "html":
            self._load_extra()
        render: Callable[[Any], str] = importlib.import_module(f"{self.package}.as_{name}").render
        return render

    def _load_extra(self) -> None:
        from mdriver.report.matplotlib_setup import import_matplotlib

        try:
            importlib.import_module("jinja2")
            if self.has_plots:
                import_matplotlib()
        except ImportError as error:
            cause, needed = str(error).strip().partition("\n")[0], "matplotlib and " * self.has_plots + "jinja2"
            raise RunError(
                f"an HTML report needs {needed} ({cause}); run pip install '.[report]' in mdriver's checkout"
            ) from error


RESULTS = Formats("mdriver.report", ("csv", "markdown", "junit", "html"), has_plots=True)
COMPARISON = Formats("mdriver.report.comparison", ("json", "markdown", "junit", "html"))
HISTORY = Formats("mdriver.report.history", ("json", "markdown", "html"))
