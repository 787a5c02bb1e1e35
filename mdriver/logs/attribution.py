"""Gives the commands of one file what the lines between them say. docs/logs.md has the rules."""

from collections.abc import Callable, Sequence

from mdriver.harness.record import Diagnosis
from mdriver.logs.blocks import Block
from mdriver.logs.diagnosis import merged
from mdriver.logs.line import Line
from mdriver.logs.messages import Kind, Message, messages_in
from mdriver.logs.trail import Trail
from mdriver.logs.writers import Writer, writer_of

_MOST_WRITERS, _MOST_NOTED_FAULTS = 4096, 3
_ERRORS = (Kind.ERROR, Kind.SEARCH_ERROR, Kind.CALL_ERROR)  # which name no thread


class Attribution:
    def __init__(self, name: str, tell: Callable[[str], None]) -> None:
        self._name, self._tell = name, tell
        self._trails: dict[Writer, Trail] = {}  # the one with the latest command comes last
        self._unread: list[tuple[int, Message]] = []
        self._faulted: set[bytes] = set()  # ranks
        self._left_out = False
        self._noted_faults = 0

    def begin(self, block: Block) -> None:
        self._unread = messages_in(block.text)

    def read_up_to(self, position: int, block: Block) -> None:
        while self._unread and self._unread[-1][0] < position:
            start, message = self._unread.pop()
            writer = writer_of(message.prefix)
            if message.kind in (Kind.FAULT, Kind.STICKY_FAULT):
                self._fault(message, writer.rank, block.number_at(start))
            elif message.kind in _ERRORS:
                if len(trails := [trail for trail in self._of_rank(writer.rank).values() if trail.last]) == 1:
                    trails[0].message(message)
            elif trail := self._trails.get(writer):
                trail.message(message)

    def logged(self, prefix: bytes, tallies: Sequence[tuple[Line, int]]) -> None:
        """The commands of one line, each with its number of calls."""
        trail = self._latest_trail(writer := writer_of(prefix))
        if writer.thread and (driver := self._trails.get(Writer(writer.rank, b""))):
            driver.last = None  # its echo names no thread, and its library's lines say more
        for line, calls in tallies:
            trail.command(line, is_search=not calls)

    def typed(self, prefix: bytes, line: Line | None) -> None:
        """A driver starts, so the one before it has ended."""
        rank = writer_of(prefix).rank
        for trail in self._of_rank(rank).values():
            trail.restart()
        self._faulted.discard(rank)
        self._latest_trail(Writer(rank, b"")).last = line

    def _latest_trail(self, writer: Writer) -> Trail:
        if len(self._trails) >= _MOST_WRITERS:  # these are no ranks, but perhaps the numbers of the lines
            self._close_trails()
        trail = self._trails.pop(writer) if writer in self._trails else Trail(is_one_thread=bool(writer.thread))
        self._trails[writer] = trail
        return trail

    def _of_rank(self, rank: bytes) -> dict[Writer, Trail]:
        """Those that it may stand for. PyTorch names the rank in a traceback, even if no other line does."""
        own = {writer: trail for writer, trail in self._trails.items() if rank and writer.rank == rank}
        return own or {writer: trail for writer, trail in self._trails.items() if not (rank and writer.rank)}

    def _fault(self, message: Message, rank: bytes, number: int) -> None:
        repeats = bool(self._faulted & {rank, b""} if rank else self._faulted)
        if len(self._faulted) < _MOST_WRITERS:
            self._faulted.add(rank)
        trails = self._of_rank(rank)
        # A thread's id does not tell its process, but the threads of one rank share a GPU.
        lasts = {writer.rank or writer: trail.last for writer, trail in trails.items() if trail.last}
        if not lasts or (repeats and message.kind is Kind.STICKY_FAULT):
            return
        *others, last = lasts.values()
        if all(other is last for other in others) and not any(trail.is_shared for trail in trails.values()):
            last.diagnosis = merged(last.diagnosis, Diagnosis(fault=message.text))
            for trail in () if others else trails.values():  # of several, some may go on
                trail.restart()
        elif self._noted_faults < _MOST_NOTED_FAULTS:
            self._noted_faults += 1
            self._tell(
                f"{self._name}:{number}: note: this GPU fault is put with no command, as the log does not say which "
                "rank or thread had it; give each rank a file or a prefix of its own"
            )

    def _close_trails(self) -> None:
        while self._trails:
            self._left_out |= self._trails.pop(next(iter(self._trails))).finish()

    def finish(self) -> None:
        self._close_trails()
        if self._left_out:
            self._tell(
                f"{self._name}: note: some of MIOpen's choices or warnings are left out, as each may be about "
                "several commands; MIOPEN_ENABLE_LOGGING_MPMT=1 tells ranks and threads apart"
            )
