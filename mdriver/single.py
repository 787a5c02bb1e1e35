"""`mdriver BASE_ARG ...`: one command, with the original's text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import click

from mdriver.commands import options
from mdriver.commands.request import Request, read_request, syntax_of
from mdriver.errors import EXIT_CODES, MdriverError, UsageError, exit_code
from mdriver.harness.record import Record
from mdriver.ops.flags import HELP_TOKENS
from mdriver.ops.problem import Problem


def run_command(words: Sequence[str]) -> int:
    as_text = not _records_go_to_stdout(words)
    if as_text:
        click.echo(" ".join(["MIOpenDriver", *" ".join(words).splitlines()]))
    request = None
    try:
        table = syntax_of(words[0]).FLAGS
        if any(word in HELP_TOKENS for word in words):
            click.echo("\n".join([*table.help_lines(), "", options.help_text()]), nl=False)
            return 0
        request = read_request(words)
        return _run(request, as_text)
    except MdriverError as error:
        if as_text:
            stage = "ParseCmdLineArgs" if request is None or isinstance(error, UsageError) else "AllocateBuffersAndCopy"
            click.echo(f"{stage}() FAILED, rc = {EXIT_CODES[error.status]}")
        else:
            command = request.problems[0].command if request else " ".join(words)
            click.echo(Record(command, status=error.status, message=str(error)).to_json())
        raise


def _records_go_to_stdout(words: Sequence[str]) -> bool:
    """Looked up ahead of parsing, because the text begins with an echo even of a command that does not parse."""
    pairs = pairwise(part for word in words for part in word.split("=", 1))
    return [value for name, value in pairs if name == "--json"][-1:] == ["-"]


def _run(request: Request, as_text: bool) -> int:
    # Imported here, so that help and usage errors do not wait for NumPy.
    from mdriver.commands.text import timestamp_line
    from mdriver.runtime import backends
    from mdriver.suite.session import open_session

    def say(*lines: str) -> None:
        for line in lines if as_text else ():
            click.echo(line)

    statuses: list[str] = []
    with open_session(request.options) as session:
        say(*request.notes, f"PRNG seed: {request.settings.seed}")
        if request.print_times:
            say(timestamp_line(session.device.info, len(backends.devices(session.device.info.backend))))
        for problem in request.problems:
            record = session.run(request, problem)
            say(*_lines(request, problem, record, first=not statuses))
            statuses.append(record.status)
            if record.status in EXIT_CODES and record.status != "failed":
                click.echo(f"Error: {record.message}", err=True)
            # A mistyped command leaves the result file alone, so that the corrected one can run without --force.
            if record.status != "invalid" or not as_text:
                record.notes[:0] = request.notes
                session.keep(record)
    return exit_code(statuses)


def _lines(request: Request, problem: Problem, record: Record, first: bool) -> Iterator[str]:
    from mdriver.commands import text
    from mdriver.commands.op import load_op

    op = load_op(problem.op)
    if first and record.kernels:
        yield text.device_line(record, record.solver)
    yield from record.notes
    if record.samples_ms:
        yield from op.timing_lines(problem, record, request.print_times)
    yield from text.comparison_lines(record)
    yield from op.verdict_lines(problem, record)
    if record.status in EXIT_CODES and record.status != "failed":
        yield text.stopped_line(record)
    if record.status == "failed":
        yield f"  reproduce: {record.reproduce}"
