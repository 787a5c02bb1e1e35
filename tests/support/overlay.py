"""Kernel sources with faults planted in them."""

import functools
import tempfile
from pathlib import Path

from tests.support import ROOT

KERNELS = ROOT / "mdriver/kernels"


@functools.cache
def _sources():
    return [path.relative_to(KERNELS) for path in KERNELS.rglob("*") if path.suffix in (".h", ".hip")]


def overlay(parent, edits):
    """A folder of the edited sources, and links to the rest. Only kernels that include an edit are compiled anew."""
    folder, texts = Path(tempfile.mkdtemp(prefix="kernels-", dir=parent)), {}
    for file, old, new in edits:
        text = texts.get(Path(file)) or (KERNELS / file).read_text()
        assert text.count(old) == 1, f"{old!r} must occur once in {file}"
        texts[Path(file)] = text.replace(old, new)
    assert texts.keys() <= set(_sources()), "Python is changed by injection, not as text"
    for inner in sorted({source.parent for source in _sources()}):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    for source in _sources():
        if source in texts:
            (folder / source).write_text(texts[source])
        else:
            (folder / source).symlink_to(KERNELS / source)
    return folder
