"""Follows the lines of one writer, and tells which command each message is about.

Ranks and threads that the log does not tell apart are one writer, so several searches or calls may be under way.
A message that could be about more than one problem is given to none.
"""

import re

from mdriver.harness.record import Diagnosis
from mdriver.logs.diagnosis import merged
from mdriver.logs.line import Line
from mdriver.logs.messages import Kind, Message

_SOLVER_FLAG = re.compile(r" -S \d+")


class _UnderWay:
    """Commands that still await their last line."""

    def __init__(self) -> None:
        self.count = 0
        self.line: Line | None = None  # unless different ones have overlapped since the count was 0

    def begin(self, line: Line) -> None:
        self.line = line if not self.count or line is self.line else None
        self.count += 1

    def end(self) -> None:
        self.count = max(0, self.count - 1)
        self.line = self.line if self.count else None

    def clear(self) -> None:
        self.count, self.line = 0, None


class Trail:
    def __init__(self, is_one_thread: bool) -> None:
        self.last: Line | None = None
        self.is_shared = False  # whether lines have come in an order that one thread does not write
        self._is_one_thread = is_one_thread
        self._searches, self._immediate_calls = _UnderWay(), _UnderWay()
        self._logs_choices = False  # from level 5 on. Below that, only its call shows that a search has ended
        self._is_out_of_step = False  # so that what seemed to be one search's may have been another's
        self._doubtful: Diagnosis | None = None  # the search's, if it turns out not to have ended before
        self._found: dict[int, tuple[Line, Diagnosis | None]] = {}  # by the line's id
        self._left_out = False

    def command(self, line: Line, is_search: bool) -> None:
        if self._searches.count:
            self._during_a_search(line, is_search)
        if self._is_one_thread:
            self._immediate_calls.clear()
        self.last = line
        if is_search:
            self._searches.begin(line)
        elif " -S 0" in line.text:  # any other id names its solver itself
            self._immediate_calls.begin(line)

    def _during_a_search(self, line: Line, is_search: bool) -> None:
        searched = self._searches.line
        if self._logs_choices and not self._is_one_thread:
            self.is_shared = True
        elif searched and not is_search and _problem(line) == _problem(searched):
            self._end_search()
        elif self._is_one_thread:
            self.restart()
        else:
            self.is_shared, self._doubtful = True, None

    def message(self, message: Message) -> None:
        kind, searched = message.kind, self._searches.line
        if kind is Kind.CHOICE:
            self._choice(message.text)
        elif kind is Kind.IMMEDIATE:
            self.is_shared |= self._immediate_calls.count > 1
            self._give(self._immediate_calls.line, Diagnosis(solvers=[message.text]))
            self._immediate_calls.end()
        elif kind is Kind.CALL_ERROR:
            self._give(None if self.is_shared else self.last, Diagnosis(warnings=[message.text]))
        elif kind in (Kind.SEARCH_WARNING, Kind.SEARCH_ERROR):
            self._give(searched, Diagnosis(warnings=[message.text]))
            if kind is Kind.SEARCH_ERROR:
                self._end_search()
        elif searched and not self.is_shared:
            self._doubtful = merged(self._doubtful, Diagnosis(warnings=[message.text]))
            if kind is Kind.ERROR:  # which ends the search, or else shows that it has ended
                self._doubtful = self._doubtful if self._logs_choices else None
                self._end_search()

    def _choice(self, solver: str) -> None:
        # The start of this search is missing, so the searches before it may have been given each other's choice.
        self._is_out_of_step |= bool(not self._searches.count and self._found and not self._is_one_thread)
        self._logs_choices = True
        self._give(self._searches.line, Diagnosis(solvers=[solver]))
        self._end_search()

    def _end_search(self) -> None:
        if self._doubtful:
            self._give(self._searches.line, self._doubtful)
        self._doubtful = None
        self._searches.end()

    def _give(self, line: Line | None, diagnosis: Diagnosis) -> None:
        if line:
            self._found[id(line)] = line, merged(self._found.get(id(line), (line, None))[1], diagnosis)
        self._left_out |= line is None and self.is_shared

    def restart(self) -> None:
        """What was under way will log no more."""
        self._searches.clear()
        self._immediate_calls.clear()
        self.last = self._doubtful = None

    def finish(self) -> bool:
        """Gives the lines what is theirs, and says whether some had to be left out."""
        # Without choices, one rank's call passes for the end of another's search of the same problem.
        unsure = self.is_shared and not self._logs_choices
        for line, diagnosis in self._found.values():
            if diagnosis and not self._is_out_of_step:
                kept = Diagnosis(diagnosis.solvers) if unsure else diagnosis
                line.diagnosis = merged(line.diagnosis, kept if kept.solvers or kept.warnings else None)
                self._left_out |= kept != diagnosis
        return self._left_out or self._is_out_of_step


def _problem(line: Line) -> str:
    """Find 2.0 logs its search with -S 0, and the call with the solver's id."""
    return _SOLVER_FLAG.sub("", line.text)
