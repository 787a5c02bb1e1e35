"""`mdriver BASE_ARG ...`: one command, with the original's text."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import pairwise

import click

from mdriver.base.errors import MdriverError
from mdriver.base.status import Status, exit_code
from mdriver.cli import HELP_TOKENS, subcommands
from mdriver.commands.lib import options
from mdriver.commands.lib.request import Request, read_request
from mdriver.harness.record import Record
from mdriver.ops import find_op, supported_op


class SingleCommand:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        # Looked up ahead of parsing, because the text begins with an echo even of a command that does not parse.
        pairs = pairwise(part for word in words for part in word.split("=", 1))
        self._as_text = [value for name, value in pairs if name == "--json"][-1:] != ["-"]
        self._has_file = self._as_text and any(word.partition("=")[0] == "--json" for word in words)
        self._unwritable: OSError | None = None  # stdout

    def run(self) -> int:
        code = self._parse_and_run()
        if self._unwritable:
            raise self._unwritable
        return code

    def _parse_and_run(self) -> int:
        known, wants_help = find_op(self._words[0]), any(word in HELP_TOKENS for word in self._words)
        if known and options.names_a_sweep(self._words) and not wants_help:
            from mdriver.cli.subcommands.batch import run_as_sweep

            return run_as_sweep(self._words)
        if known:
            self._say(" ".join(["MIOpenDriver", *" ".join(self._words).splitlines()]))
        refusal = "ParseCmdLineArgs() FAILED, rc = {}" if known else "FAILED: Invalid Base Input Argument"
        if options.names_a_driver(self._words) and not wants_help:
            return self._run_through_driver(refusal)
        with self._stage(refusal):
            flags = supported_op(self._words[0], subcommands.NAMES).flags
            if wants_help:
                click.echo("\n".join([*flags.help_lines(), "", options.help_text()]), nl=False)
                return 0
            request = read_request(self._words)
        return self._run(request)

    def _run(self, request: Request) -> int:
        from mdriver.batch.command_session import open_command_session
        from mdriver.commands.lib.transcript import Transcript
        from mdriver.shrink.backlog import Backlog

        statuses: list[Status] = []
        told = None
        with contextlib.ExitStack() as stack:
            with self._stage("AllocateBuffersAndCopy() FAILED, rc = {}", request.problems[0].command):
                session = stack.enter_context(open_command_session(request, request.options.json))

            def write(record: Record) -> None:
                # A mistyped command leaves the result file alone, so that the corrected one needs no --force.
                if record.status is not Status.INVALID or not self._as_text:
                    with self._stage("Writing the record FAILED, rc = {}"):
                        session.results.write(record)

            transcript, backlog = Transcript(request), stack.enter_context(Backlog(write))
            self._say(*transcript.opening(session.opened.info, session.opened.device_count))
            for job in request.jobs:
                for ran, record in session.run_unshrunk(job):
                    self._say(*transcript.after_run(job, record))
                    statuses.append(record.status)
                    if record.status.stopped and record.message != told:  # several passes may stop for one reason
                        told = record.message
                        click.echo(f"Error: {record.message}", err=True)
                    backlog.add(ran, record)
                self._say(*transcript.after_pass(job))
            backlog.shrink(session.shrunk, self._say)
        if request.options.shrink_limit is not None and not request.options.shrink:
            self._say("Note: --shrink-limit has no effect without --shrink.")
        return exit_code(statuses)

    def _run_through_driver(self, refusal: str) -> int:
        """Its own text comes first, and then what mdriver makes of that."""
        from mdriver.batch.driver.command import run_through_driver, verdict_lines
        from mdriver.batch.driver.process import Ended
        from mdriver.batch.driver.request import read_driver_request

        def tell(records: Sequence[Record], ended: Ended) -> None:
            click.echo(ended.err, err=True, nl=False)
            self._say(*(line for line in ended.out.splitlines() if not line.startswith("MIOpenDriver")))  # but its echo
            self._say(*verdict_lines(records))
            for message in dict.fromkeys(record.message for record in records if record.status.stopped):
                click.echo(f"Error: {message}", err=True)

        with self._stage(refusal):
            request = read_driver_request(self._words)
            records = run_through_driver(request, request.options.json, tell, self._say)
        return exit_code(record.status for record in records)

    def _say(self, *lines: str) -> None:
        for line in lines if self._as_text else ():
            try:
                click.echo(line)
            except OSError as error:
                if not self._has_file:
                    raise
                self._unwritable = error  # the records can still be written

    @contextlib.contextmanager
    def _stage(self, failed_line: str, command: str | None = None) -> Iterator[None]:
        """An error inside leaves its trace on stdout, where scripts look: that line, or a record."""
        try:
            yield
        except MdriverError as error:
            record = Record(command or " ".join(self._words), status=error.status, message=str(error))
            click.echo(failed_line.format(error.status.exit_code) if self._as_text else record.to_json())
            raise
