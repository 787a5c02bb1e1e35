"""A batch, from its files to its exit status."""

import contextlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from mdriver.base.errors import EXIT_CODES, RunError, UsageError, exit_code
from mdriver.base.text_file import on_disk
from mdriver.batch.entries import Reader, filtered, read_entries, without_repeats
from mdriver.batch.lanes import LaneSetup
from mdriver.batch.pools import open_pool
from mdriver.batch.resume import Resumption
from mdriver.batch.summary import Summary
from mdriver.commands.lib.options import Options
from mdriver.commands.lib.request import Request, read_request, seed_of
from mdriver.commands.lib.text import status_word
from mdriver.harness.record import Record
from mdriver.logs import read_commands
from mdriver.results.writing import STDOUT, open_results
from mdriver.session.session import needs_peer

_tell = partial(click.echo, err=True)


def run_batch(files: Sequence[Path], added: Sequence[str], options: Options) -> int:
    if options["resume"] and options["json"] in (None, STDOUT):
        raise UsageError("--resume needs --json FILE, the result file of the run that is to be carried on")
    options, read = _with_reader({**options, "seed": seed_of(options)})  # one seed for all, even if it is drawn
    found = read_entries(read_commands(files, _tell), options, added, read)
    shard: slice = options["shard"]
    entries = without_repeats(filtered(found, options["op"], options["match"]))[shard]
    requests = [entry.request for entry in entries if isinstance(entry.request, Request)]
    inputs = [*map(on_disk, files), *filter(None, [options["driver"]])]
    summary = None if options["json"] == STDOUT else Summary(options["top"])
    statuses = set()

    def show(record: Record) -> None:
        skipped = record.status == "unsupported" and options["allow_unsupported"]
        statuses.add("skipped" if skipped else record.status)
        if summary:
            summary.add(record)
        if record.status in EXIT_CODES:
            again = f"\n  reproduce: {record.reproduce}" if record.reproduce else ""
            _tell(f"{record.source}: {'skipped' if skipped else status_word(record)}: {record.message}{again}")

    with open_results(options, requests, inputs, options["resume"]) as results:
        earlier = Resumption(results.stored, entries)

        def deliver(record: Record) -> None:
            earlier.check_record(record)
            results.write(record)
            show(record)

        with contextlib.closing(open_pool(LaneSetup(options, needs_peer(requests)), _tell)) as pool:
            earlier.check_devices(pool.devices)
            if results.stored:
                _tell(f"note: {len(earlier.records)} of this batch's records are kept from {options['json']}")
            for record in earlier.records:
                show(record)
            try:
                pool.run(earlier.remaining, deliver)
            except RunError:
                if summary and statuses:  # without --json, all that there is of the finished ones
                    summary.print()
                raise
        results.settle()  # an empty shard too leaves its file, and no stale one
    if summary:
        summary.print()
    if statuses == {"skipped"}:
        _tell("note: nothing ran, as every command was skipped")
    return exit_code(statuses)


def _with_reader(options: Options) -> tuple[Options, Reader]:
    if not options["driver"]:
        return options, read_request
    from mdriver.batch.driver.request import find_program, read_driver_request, refuse_our_options

    refuse_our_options(options)
    return {**options, "driver": find_program(options["driver"])}, read_driver_request
