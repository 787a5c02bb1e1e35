"""Fills in a template, to one page that needs no other file and no network."""

import base64
import hashlib
from pathlib import Path

import jinja2

from mdriver import __version__
from mdriver.base.printable import printable
from mdriver.report.text import duration
from mdriver.results.figures import counted

_FOLDER = Path(__file__).parent


def render_page(template: str, **contents: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=duration, counted=counted)
    style, script = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(template).stream(
        contents, version=__version__, style=style, script=script, script_hash=script_hash
    )
    page.enable_buffering(1000)  # or its millions of pieces would all be held at once
    return "".join([*map(printable, page), "\n"])
