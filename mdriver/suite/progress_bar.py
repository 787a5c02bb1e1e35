"""Shows long work on a terminal. Elsewhere, and for short work, it shows nothing."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from mdriver.harness.progress import Progress, no_progress

_DELAY_S = 1.0


@contextlib.contextmanager
def progress_bar(title: str = "") -> Iterator[Progress]:
    if not (sys.stderr and sys.stderr.isatty()):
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
        from rich.progress import Progress as Bar

        with Bar(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False) as bar:
            while not finished.is_set():
                # Drawing takes the interpreter from the thread that queues samples, so it stands still while timing.
                task = bar.add_task(**state)
                still = state["description"].startswith(f"{title}timing")
                shown = state["description"]
                while not finished.wait(0.25) and still and state["description"] == shown:
                    pass
                bar.remove_task(task)

    note("starting", 0, 0)
    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield note
    finally:
        finished.set()
        painter.join()
