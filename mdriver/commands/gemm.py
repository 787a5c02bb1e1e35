"""gemm, and the original's lines for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.commands.lib import lines
from mdriver.commands.lib.op import Op
from mdriver.core.flags import CHECK, TIME, Values
from mdriver.harness.op import Implementation, reference_in
from mdriver.harness.record import Record
from mdriver.harness.settings import Find, Job, Search, Settings
from mdriver.kernels.gemm import SOLVERS
from mdriver.ops.gemm import Gemm
from mdriver.providers.torch.gemm import TorchGemm


def _jobs(problems: Sequence[Gemm], settings: Settings, flags: Values, notes: list[str]) -> Iterator[Job]:
    coverage = flags[CHECK.long]
    own = replace(
        settings,
        find=Find(Search.ON_A_GPU_IF_UNKNOWN),
        for_reference={"coverage": coverage},
        to_reproduce=() if coverage == CHECK.default else (CHECK.token, coverage),
    )
    return (Job(problem, own) for problem in problems)


def _choice_lines(problem: Gemm, record: Record, settings: Settings) -> list[str]:
    return [f"Solver: {record.solver}"] if record.solver else []


def _timing_lines(problem: Gemm, record: Record, flags: Values) -> list[str]:
    return lines.times(record, "Gemm", "Gemm") if flags[TIME.long] else []


def _verdict_lines(problem: Gemm, record: Record, flags: Values) -> Iterator[str]:
    yield from lines.verdict(
        record,
        lambda: f"Forward GEMM Verifies on CPU and GPU (err={record.checks[0].rms:f})",
        lambda check, figure: f"Forward GEMM FAILED: {figure}",
    )
    if record.checks and not record.stopped:
        yield f"Check: {lines.coverage([*record.checks, *record.further_checks], problem.c.count)}"


_REFERENCE = reference_in("gemm:GemmReference", lambda settings: (settings.seed, settings.for_reference["coverage"]))
OP = Op(Implementation(_REFERENCE, SOLVERS, TorchGemm()), _timing_lines, _verdict_lines, _choice_lines, _jobs)
