"""The original's lines and files for rnn and rnn_seq."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.commands.lib import lines
from mdriver.commands.lib.command import Command
from mdriver.commands.lib.raw import RawFiles
from mdriver.core.flags import TIME, WALL, FlagTable, Values
from mdriver.harness.job import Find, Job, Race
from mdriver.harness.record import Check, Record
from mdriver.ops.dropout import DUMP
from mdriver.ops.lib.network import Network

_TITLES = {"fwd": "Forward", "bwd": "Backward Data", "wrw": "Backward Weights"}
_SHORT_TITLES = {"fwd": "fwd", "bwd": "bwddata", "wrw": "bwdwei"}
# For a pass and for a failure, in the original's spelling.
_VERDICTS = {
    "y": ("Forward RNN",) * 2,
    "hy": ("final hidden", "final hidden state"),
    "cy": ("final cell", "final cell state"),
    "dx": ("Backward RNN Data",) * 2,
    "dhx": ("initial hidden state", "difference at inital hidden state"),
    "dcx": ("inital cell state", "difference at inital cell state"),
    "dw": ("Backward RNN Weights",) * 2,
}
_DUMPS, _REFERENCES = {"x": "in", "w": "wei"}, {"y": "fwd_out_cpu", "dx": "bwd_din_cpu", "dw": "bwd_dwei_cpu"}


def _timing_lines(problem: Network, record: Record, flags: Values) -> Iterator[str]:
    if not flags[TIME.long]:
        return
    yield f"{_TITLES[problem.pass_name]} RNN time results:"
    if record.wall_ms is None:
        return
    for number, ms in enumerate(record.samples_ms if flags[WALL.long] > 1 else ()):
        yield f"launch#{number}, host_time= {record.wall_ms:f} ms, gpu_time= {ms:f} ms"
    yield f"GPU Kernel Time Elapsed: {lines.mean_ms(record):f} ms"
    yield f"Wall-clock Time Elapsed: {record.wall_ms:f} ms"


def _verdict_lines(problem: Network, record: Record, flags: Values) -> Iterator[str]:
    def passed() -> str:
        firsts = {check.name: check for check in reversed(record.checks)}
        checks = (firsts[name] for name in _VERDICTS if name in firsts)
        return "\n".join(
            f"{_VERDICTS[c.name][0]} Verifies on CPU and GPU ({c.rms:e} < {c.rms_limit:e})" for c in checks
        )

    def failed(check: Check | None, why: str) -> str:
        name = check.name if check else next(tensor.name for tensor in problem.tensors if tensor.name in _VERDICTS)
        return f"{_VERDICTS[name][1]} FAILED: {why}"

    if record.checks or record.damage:
        yield f"verify {problem.mode if problem.gates > 1 else 'rnn'} {_SHORT_TITLES[problem.pass_name]} "
    yield from (line for some in lines.verdict(record, passed, failed) for line in some.splitlines())


def recurrent_command(table: FlagTable) -> Command[Network]:
    files = RawFiles(table, DUMP, _DUMPS, _REFERENCES)

    def jobs(usual: Sequence[Job], flags: Values, notes: list[str]) -> Iterator[Job]:
        for job in files.jobs(usual, flags, notes):
            timing = replace(job.timing, wall=job.timing.wall and bool(flags[TIME.long]))
            find = Find(Race.NEVER if job.problem.pass_name == "wrw" else Race.ON_A_GPU_IF_UNKNOWN)  # it has no sweeps
            yield replace(job, timing=timing, selection=replace(job.selection, find=find))

    return Command(
        _timing_lines,
        _verdict_lines,
        lines.solver_line,
        jobs,
        verdict_waits=lambda problem, following: problem.backward,
    )
