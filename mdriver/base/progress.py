"""How long work tells its caller where it is."""

import threading
from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage, how much of it is done, and of how much (0 if unknown)


def no_progress(stage: str, done: int, total: int) -> None:
    pass


class Counter:
    """Reports one stage, from any thread."""

    def __init__(self, progress: Progress, stage: str, total: int = 0) -> None:
        self._progress, self._stage, self._total = progress, stage, total
        self._done = 0
        self._lock = threading.Lock()
        self.advance(0)

    def advance(self, amount: int = 1) -> None:
        with self._lock:
            self._done += amount
            self._progress(self._stage, self._done, self._total)
