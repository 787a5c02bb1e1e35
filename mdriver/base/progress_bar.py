"""Shows long work on a terminal. Elsewhere, and for short work, it shows nothing."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from mdriver.base.progress import Progress, no_progress

_DELAY_S = 1.0
_REDRAW_S = 0.5  # seldom, because drawing takes the interpreter from the thread that does the timing


@contextlib.contextmanager
def progress_bar(title: str | None = "") -> Iterator[Progress]:
    """With no title it shows nothing: a terminal has room for one bar only."""
    if title is None or not (sys.stderr and sys.stderr.isatty()):
        yield no_progress
        return
    state: dict[str, Any] = {}
    finished = threading.Event()

    def note(stage: str, done: int, total: int) -> None:
        state.update(description=f"{title}{stage}", completed=done, total=total or None)

    def draw() -> None:
        if finished.wait(_DELAY_S):
            return
        from rich.console import Console
        from rich.progress import BarColumn, TaskProgressColumn, TextColumn
        from rich.progress import Progress as Bar

        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        with Bar(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
            while not finished.is_set():
                task = bar.add_task(**state)  # anew each time, because a stage may have no total
                finished.wait(_REDRAW_S)
                bar.remove_task(task)

    note("starting", 0, 0)
    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield note
    finally:
        finished.set()
        painter.join()
