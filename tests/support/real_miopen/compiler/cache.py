"""Files that are made once, whichever test or process asks first."""

import fcntl
import hashlib
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "state/compiled"


def cached(key, make):
    """The path of what `make(path)` writes."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / hashlib.sha256(repr(key).encode()).hexdigest()
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            make(draft := path.with_suffix(".draft"))
            draft.rename(path)
    return path
