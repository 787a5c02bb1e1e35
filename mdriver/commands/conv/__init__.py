"""conv, and the original's lines for it."""

from mdriver.commands.conv import jobs, lines
from mdriver.commands.lib.command import Command
from mdriver.ops.conv import OP, Conv


def _verdict_waits(problem: Conv, following: Conv) -> bool:
    return OP.is_backward(problem.pass_name) == OP.is_backward(following.pass_name)


COMMAND = Command(
    lines.timing_lines,
    lines.verdict_lines,
    lines.choice_lines,
    jobs.jobs,
    jobs.flags_to_reproduce,
    _verdict_waits,
    prints_seed=lambda flags: not flags["gpualloc"],  # the original's generator is then not used
)
