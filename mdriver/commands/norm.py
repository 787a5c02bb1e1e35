"""The layer-norm family, and the original's lines for it."""

import statistics
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING

from mdriver.commands import text
from mdriver.commands.op import Op
from mdriver.harness.op import Implementation
from mdriver.harness.record import Check, Record
from mdriver.harness.settings import Settings
from mdriver.kernels.norm import solvers
from mdriver.ops.flags import TIME, Values
from mdriver.ops.norm import Norm
from mdriver.ops.norm_flags import THREADED
from mdriver.peers.norm import TorchNorm

if TYPE_CHECKING:
    from mdriver.host_ref.reference import Reference

_TITLES = {
    "t5layernorm": "T5LayerNorm",
    "layernorm": "LayerNorm",
    "addlayernorm": "AddLayerNorm",
    "groupnorm": "GroupNorm",
}


def _title(problem: Norm) -> str:
    return f"{'Backward' if problem.pass_name == 'bwd' else 'Forward'} {_TITLES[problem.op]}"


def _timing_lines(problem: Norm, record: Record, flags: Values) -> Iterator[str]:
    def elapsed(ms: float) -> str:
        """The original's six digits, but never with an exponent."""
        return f"{_title(problem)} Elapsed: {ms if problem.groups else Decimal(f'{ms:g}'):f} ms"

    if not flags[TIME.long]:
        return
    if record.wall_ms is not None:
        yield f"Wall-clock Time {elapsed(record.wall_ms)}"
    yield f"GPU Kernel Time {elapsed(statistics.fmean(record.samples_ms[1:] or record.samples_ms))}"


def _verdict_lines(problem: Norm, record: Record, flags: Values) -> Iterator[str]:
    title, reference = _title(problem), f"{'multi' if flags[THREADED.long] else 'single'}-threaded CPU reference"

    def what(check: Check) -> str:
        return title if check.name in ("y", "dx") else f"{title} {check.name}"

    for damage in record.damage:
        yield f"{title} {damage.name} FAILED: {damage.what}"
    for check in record.checks:
        if not check.passed:  # as in the original, the pass has no further verdicts
            yield f"{what(check)} FAILED against {reference}: {text.failed_figure(check)}"
            yield from text.failure_details(check)
            if others := [other.name for other in record.checks if not (other.passed or other is check)]:
                yield f"  also wrong: {', '.join(others)}"
            return
        if not record.damage:
            in_the_middle = problem.centred and check.name in ("dw", "db")
            verifies = f"{title} Verifies {check.name}" if in_the_middle else f"{what(check)} Verifies"
            yield f"{verifies} OK against {reference} ({check.rms:g} < {check.rms_limit:g})"


def _reference(problem: Norm, settings: Settings) -> "Reference":
    from mdriver.host_ref.norm import NormReference

    return NormReference(problem)


def norm_op(name: str) -> Op[Norm]:
    return Op(Implementation(_reference, solvers(name), TorchNorm(name)), _timing_lines, _verdict_lines)
