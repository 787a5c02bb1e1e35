"""reduce, and the original's lines for it."""

from collections.abc import Iterator

from mdriver.commands.lib import lines
from mdriver.commands.lib.command import Command
from mdriver.commands.lib.raw import RawFiles
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Check, Record
from mdriver.ops.reduce import FLAGS, Reduce

_RAW = RawFiles(
    FLAGS,
    FLAGS["dump_output"],
    dumps={"x": "in", "y": "out", "indices": "out_indices"},
    references={"y": "outhost", "indices": "outhost_indices"},
)


def _timing_lines(problem: Reduce, record: Record, flags: Values) -> list[str]:
    return lines.times(record, "Reduction", "Reduction") if flags[TIME.long] else []


def _verdict_lines(problem: Reduce, record: Record, flags: Values) -> Iterator[str]:
    def passed() -> str:
        y, *indices = (check.rms for check in record.checks)
        if indices:
            return f"ReduceTensor() with indices output Verifies on CPU and GPU (err={y:f}, err2={indices[0]:f})"
        return f"ReduceTensor() Verifies on CPU and GPU (err={y:f})"

    def failed(check: Check | None, cause: str) -> str:
        if check is None:
            return f"ReduceTensor() FAILED: {cause}"
        call = " (in a further call, on integers)" * check.exact
        if check.name == "indices":
            return f"ReduceTensor() with indices output FAILED: {check.rms:g}{call}"
        figure, limit = cause.split(" > ")
        return f"ReduceTensor() FAILED with error = {figure} , tolerance = {limit}{call}"

    return lines.verdict(record, passed, failed)


COMMAND = Command(_timing_lines, _verdict_lines, jobs=_RAW.jobs)
