"""A batch, from its files to its exit status."""

import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from mdriver.base.errors import RunError, UnsupportedError, UsageError
from mdriver.base.status import Status, exit_code
from mdriver.base.text_file import on_disk
from mdriver.batch.driver.request import find_program, read_driver_request, refuse_our_options
from mdriver.batch.entries import Entry, EntryReader, Reader, filtered, shard_of, without_repeats
from mdriver.batch.executors import ExecutorSetup
from mdriver.batch.options import BatchOptions
from mdriver.batch.pools import open_pool
from mdriver.batch.resume import Resumption
from mdriver.batch.summary import Summary
from mdriver.batch.sweep import swept
from mdriver.commands.lib import variables
from mdriver.commands.lib.options import VALUE_COUNTS, Options, read_options
from mdriver.commands.lib.request import Request, read_request
from mdriver.commands.lib.text import status_word
from mdriver.core.environment import Environment
from mdriver.core.flags import separate_options
from mdriver.harness.record import Record
from mdriver.logs import Line, read_commands
from mdriver.results.writing import STDOUT, open_results
from mdriver.session.session import providers_of
from mdriver.shrink.text import details

_tell = partial(click.echo, err=True)


def run_batch(files: Sequence[Path], added: Sequence[str], options: Options, batch: BatchOptions) -> int:
    options, (driver, read) = _checked(options, batch), _driver_and_reader(options)
    lines = read_commands(files, _tell, for_miopen=bool(driver) or _miopen_runs(options, added), diagnose=True)
    reader = EntryReader(options, added, read)
    entries = swept(filtered(reader.entries(lines), batch.op, batch.match), reader)
    return _run(entries, list(map(on_disk, files)), options, batch, driver)


def run_sweep(words: Sequence[str], options: Options, batch: BatchOptions) -> int:
    """Of an op's own command, which is refused like any other if no point can mend it."""
    options, (driver, read) = _checked(options, batch), _driver_and_reader(options)
    reader = EntryReader(options, (), read)
    first, *_ = entries = swept([reader.entry(1, Line("", shlex.join(words)))], reader)
    if first.fault:
        raise first.fault
    return _run(entries, [], options, batch, driver)


def _checked(options: Options, batch: BatchOptions) -> Options:
    if batch.resume and options.json in (None, STDOUT):
        raise UsageError("--resume needs --json FILE, the result file of the run that is to be carried on")
    if options.seed is None:  # one seed for all, even if it is drawn
        options = replace(options, seed=variables.seed(environment := Environment()))
        for note in environment.notes:
            _tell(note)
    return options


def _run(
    found: Sequence[Entry], files: Sequence[Path], options: Options, batch: BatchOptions, driver: Path | None
) -> int:
    entries = shard_of(without_repeats(found), batch.shard)
    jobs = [job for entry in entries if isinstance(entry.request, Request) for job in entry.request.jobs]
    inputs = [*files, *filter(None, [driver])]
    tally = _Tally(Summary(batch.top) if options.json != STDOUT else None, batch.allow_unsupported)

    with open_results(options.json, options.force, jobs, inputs, batch.resume) as results:
        earlier = Resumption(results.stored, entries)
        results.discard(earlier.outdated)

        def deliver(record: Record) -> None:
            record = replace(record, tags=dict(options.tag) | record.tags)  # also of a line that is no command
            earlier.check_record(record)
            results.write(record)
            tally.add(record)

        with contextlib.closing(open_pool(ExecutorSetup(options, providers_of(jobs), driver), batch, _tell)) as pool:
            earlier.check_devices(pool.devices)
            if results.stored:
                _tell(f"note: {len(earlier.records)} of this batch's records are kept from {options.json}")
            for note in earlier.notes:
                _tell(note)
            for record in earlier.records:
                tally.add(record)
            try:
                pool.run(earlier.remaining, deliver)
            except RunError:
                if tally.statuses or tally.skipped:  # without --json, all that there is of the finished ones
                    tally.print()
                raise
        results.settle()  # an empty shard too leaves its file, and no stale one
    tally.print()
    if tally.skipped and not tally.statuses:
        raise UnsupportedError("nothing ran, as every command was skipped")
    return exit_code(tally.statuses)


def _driver_and_reader(options: Options) -> tuple[Path | None, Reader]:
    if options.driver is None:
        return None, read_request
    refuse_our_options(options)
    return find_program(options.driver), read_driver_request


def _miopen_runs(options: Options, added: Sequence[str]) -> bool:
    with contextlib.suppress(UsageError):  # which each line will report
        options = read_options(separate_options(added, VALUE_COUNTS)[1], options)
    return any(spec.provider.chooses for spec in options.solver or ())


class _Tally:
    """Tells of each mishap as it comes, and keeps what the summary and the exit status need."""

    def __init__(self, summary: Summary | None, skips_unsupported: bool) -> None:
        self._summary, self._skips_unsupported = summary, skips_unsupported
        self.statuses: set[Status] = set()
        self.skipped = 0

    def add(self, record: Record) -> None:
        if skipped := record.is_skipped or (record.status is Status.UNSUPPORTED and self._skips_unsupported):
            self.skipped += 1
        else:
            self.statuses.add(record.status)
        if self._summary:
            self._summary.add(record)
        if not record.status.ok:
            again = f"\n  reproduce: {record.reproduce}" if record.reproduce else ""
            again += "".join(f"\n  {line}" for line in details(record.shrunk))
            parts = record.source, str(record.sweep or ""), "skipped" if skipped else status_word(record)
            _tell(f"{': '.join(filter(None, parts))}: {record.message}{again}")

    def print(self) -> None:
        if self._summary:
            self._summary.print()
