"""ctc, and the original's lines and files for it."""

from collections.abc import Iterator
from dataclasses import replace

from mdriver.commands.lib import lines
from mdriver.commands.lib.raw import RawFiles
from mdriver.commands.lib.wording import Verdict, worded
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Record
from mdriver.ops.ctc import FLAGS, Ctc
from mdriver.ops.dropout import DUMP

_FILES = RawFiles(
    FLAGS,
    DUMP,
    dumps={"x": "probs", "labels": "labels", "label_lengths": "labelLengths", "input_lengths": "inputLengths"},
    references={"loss": "losses_cpu", "dx": "gradients_cpu"},
)


def _timing_lines(problem: Ctc, record: Record, flags: Values) -> Iterator[str]:
    if not flags[TIME.long]:
        return
    if record.wall_ms is not None:
        yield f"Wall-clock Time CTC Loss Elapsed: {record.wall_ms:f} ms"
    yield f"GPU Kernel Time Forward Conv. Elapsed: {lines.mean_ms(record):f} ms (average)"


def _verdict(what: str) -> Verdict:
    return Verdict(f"CTC {what} Verifies on CPU and GPU", f"CTC {what} FAILED: {{figure}}")


COMMAND = replace(
    worded("", _verdict("loss"), {"dx": _verdict("gradient")}), timing_lines=_timing_lines, jobs=_FILES.jobs
)
