"""conv: its parts bound together."""

from typing import TYPE_CHECKING

from mdriver.commands.conv import lines
from mdriver.commands.conv.jobs import jobs
from mdriver.commands.lib.op import Op
from mdriver.harness.op import Implementation
from mdriver.harness.settings import Settings
from mdriver.kernels.conv import SOLVERS
from mdriver.ops.conv import Conv
from mdriver.providers.torch.conv import TorchConv

if TYPE_CHECKING:
    from mdriver.host_ref.lib.reference import Reference


def _reference(problem: Conv, settings: Settings) -> "Reference":
    from mdriver.host_ref.conv import ConvReference

    return ConvReference(problem, settings.seed, frozenset(settings.raw.inputs), **settings.for_reference)


def _verdict_waits(problem: Conv, following: Conv) -> bool:
    return problem.pass_name.endswith("fwd") == following.pass_name.endswith("fwd")


OP = Op(
    Implementation(_reference, SOLVERS, TorchConv()),
    lines.timing_lines,
    lines.verdict_lines,
    lines.choice_lines,
    jobs,
    _verdict_waits,
)
