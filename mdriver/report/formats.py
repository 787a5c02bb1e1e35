"""Which formats there are. Each is a module with a function `render`, loaded when it is asked for."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mdriver.base.errors import RunError, UsageError

if TYPE_CHECKING:
    from mdriver.report.contents import Report

BY_NAME = {
    "csv": "as_csv",
    "markdown": "as_markdown",
    "md": "as_markdown",
    "junit": "as_junit",
    "xml": "as_junit",
    "html": "as_html",
    "htm": "as_html",
}


def name_for(output: Path) -> str:
    name = output.suffix.lower().removeprefix(".") or "markdown"
    if name not in BY_NAME:
        raise UsageError(f"-o: {output.suffix} names no format; use .csv, .md, .xml or .html, or add --format")
    return name


def renderer(name: str) -> Callable[["Report"], str]:
    if BY_NAME[name] == "as_html":
        _load_extra()
    render: Callable[[Report], str] = importlib.import_module(f"mdriver.report.{BY_NAME[name]}").render
    return render


def _load_extra() -> None:
    from mdriver.report.matplotlib_setup import import_matplotlib

    try:
        importlib.import_module("jinja2")
        import_matplotlib()
    except ImportError as error:
        cause = str(error).strip().partition("\n")[0]
        raise RunError(
            f"an HTML report needs matplotlib and jinja2 ({cause}); run pip install '.[report]' in mdriver's checkout"
        ) from error
