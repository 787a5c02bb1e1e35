"""The original's lines for conv, as text or as its performance log."""

import itertools
import json
import math
import os
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mdriver.base.status import Status
from mdriver.commands.conv.keys import find_key, tuning_key
from mdriver.commands.lib import text
from mdriver.commands.lib.lines import coverage
from mdriver.commands.lib.variables import PERFORMANCE_LOGS
from mdriver.core.environment import Environment, number
from mdriver.core.flags import Values
from mdriver.harness.job import Race, Selection
from mdriver.harness.record import Check, Record, Solution, TimeSource
from mdriver.kernels.conv import FALLBACK
from mdriver.ops.conv import NO_INT8_BACKWARD, Conv


class _Words(NamedTuple):
    timed: str
    verified: str
    tag: str = ""
    # The performance log spells a direction in three ways.
    found: str = ""
    performed: str = ""
    checked: str = ""


_WORDS = {
    "fwd": _Words("Forward Conv.", "Forward Convolution", "fwd", "forward", "forward", "forward"),
    "bwd": _Words(
        "Backward Data Conv.", "Backward Convolution Data", "bwdd", "backward-data", "backward", "backward_data"
    ),
    "wrw": _Words(
        "Backward Weights Conv.",
        "Backward Convolution Weights",
        "bwdw",
        "backward-weights",
        "backward-weights",
        "backward_weights",
    ),
    "bias_fwd": _Words("Forward Conv. Bias", "Forward Convolution Bias", checked="forward_bias"),
    "bias_bwd": _Words("Backward Bias Conv.", "Backward Convolution Bias", checked="backward_bias"),
}
_WEAK_LIMIT = 0.2  # about what zeros score
_SOURCES = {
    TimeSource.TIMED: "timed now",
    TimeSource.DATABASE: "from the tuning database",
    TimeSource.ESTIMATE: "estimates, not timed",
    TimeSource.LIBRARY: "the library's own, whether measured, stored or guessed",
}


def logs_as_json(environment: Environment) -> bool:
    return bool(environment.get(PERFORMANCE_LOGS, number(4)))


def choice_lines(problem: Conv, record: Record, selection: Selection) -> Iterator[str]:
    find, words, host = selection.find, _WORDS[problem.pass_name], record.host
    if find is None:
        return
    if host.warm_up_ms is not None:
        ours = f", Find Algorithm: {FALLBACK.algorithm:d}"
        ours += f", Immediate Algorithm: {FALLBACK.name}[{FALLBACK.id}]" * find.immediate
        yield f"Warm-up: Wall-clock Total Time: {host.warm_up_ms:f} ms" + ours * (not selection.solver.provider.chooses)
    if find.immediate and (record.solutions or record.solver or record.status is Status.UNSUPPORTED):
        yield f"{words.timed[:-1]} solutions available: {len(record.solutions)}"
        for one in record.solutions:
            cost = f"time: {one.time_ms:f} ms, ws: {one.workspace}"
            yield f"- id: {one.id} algo: {one.algorithm}, {cost}, name: {one.name}"
        if record.solver_id and all(one.id != record.solver_id for one in record.solutions):
            yield f"Warning: Solution id ({record.solver_id}) is not reported by the library. Trying it anyway..."
        if record.solutions:
            yield _source_note(record.solutions)
    elif record.solutions:
        spared = find.race is Race.ON_A_GPU_IF_UNKNOWN and record.solutions[0].time_source is TimeSource.ESTIMATE
        yield find_line(record, "; -S -1 times them" if spared and record.backend == "cpu" else "")
        if logs_as_json(Environment()):
            variables = {name: value for name, value in sorted(os.environ.items()) if name.startswith("MIOPEN_")}
            time_ms = _auxiliary_ms(record)
            yield _json({"find_time_conv_ms": time_ms, "direction": words.found, "environment_variables": variables})
    if record.samples_ms:
        yield solver_line(record)


def find_line(record: Record, hint: str = "") -> str:
    rankings = (
        ", ".join(f"{one.name} {one.time_ms:f} ms" for one in solutions) + f" ({_SOURCES[source]}{hint})"
        for source, solutions in itertools.groupby(record.solutions, lambda one: one.time_source)
    )
    return f"Find: {record.pass_name}: {'; too slow to win: '.join(rankings)}"


def _source_note(solutions: Sequence[Solution]) -> str:
    source = solutions[0].time_source
    others = " and ".join(one.name for one in solutions if one.time_source is not source)
    return f"Note: those times are {_SOURCES[source]}" + (f", but estimates for {others}." if others else ".")


def solver_line(record: Record) -> str:
    times = f"compiling took {record.host.compiling_ms:.1f} ms, searching {record.host.searching_ms:.1f} ms"
    return f"Solver: {record.pass_name} by {record.solver}; {times}"


def _auxiliary_ms(record: Record) -> float:
    return record.host.planning_ms + record.host.compiling_ms + record.host.searching_ms


def timing_lines(problem: Conv, record: Record, flags: Values) -> Iterator[str]:
    words, as_json = _WORDS[problem.pass_name], logs_as_json(flags.environment)
    if not (flags["time"] or as_json):
        return
    mean_ms = statistics.fmean(record.samples_ms[1:] or record.samples_ms)
    if problem.is_bias:
        yield f"GPU Kernel Time {words.timed} Elapsed: {mean_ms:f} ms"
        return
    if record.wall_ms is not None:
        auxiliary = f"Auxiliary API calls: {_auxiliary_ms(record):f} ms (GWSS: {record.host.planning_ms:f})"
        yield f"Wall-clock Time {words.timed} Elapsed: {record.wall_ms:f} ms, {auxiliary}"

    rank, filters = len(problem.axes), [axis.filter for axis in problem.axes]
    name = f"{words.tag}-conv{'x'.join(map(str, filters))}u{problem.axes[0].stride}"
    sizes = {
        "n": problem.batch,
        "c": problem.in_channels,
        **dict(zip(("do", "ho", "wo")[-rank:], problem.output_size, strict=True)),
        **dict(zip("zyx"[-rank:], filters, strict=True)),
        "k": problem.out_channels,
    }
    read, written = sum(tensor.size for tensor in problem.operands), problem.result.size
    gflops, gb_per_s = (amount / mean_ms / 1e6 if mean_ms else 0.0 for amount in (problem.flops, read + written))
    algorithm = -1 if record.algorithm is None else record.algorithm
    solution = f"{record.solver_id or 0}/{record.solver}"
    if as_json:
        results = {"average_time_ms": mean_ms, "flop_count": problem.flops, "bytes_read": read}
        results |= {"bytes_written": written, "gflops": gflops, "gb_per_s": gb_per_s}
        fields = {"name": name, "algorithm": algorithm, "solution": solution, "direction": words.performed}
        fields |= {"operation": "conv", "dimensions": rank, **sizes}
        fields |= {"db_key": find_key(problem), "perf_db_key": tuning_key(problem), "results": results}
        yield _json({"performance": fields})
        return
    yield f"MIOpen {words.timed} Algorithm: {algorithm}, Solution: {solution}"
    yield f"GPU Kernel Time {words.timed} Elapsed: {mean_ms:f} ms (average)"
    yield f"stats: name, {', '.join(sizes)}, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs"
    counts = ", ".join(map(str, (*sizes.values(), problem.flops, read, written)))
    yield f"stats: {name}, {counts}, {gflops:.0f}, {gb_per_s:.0f}, {mean_ms:f}"


def verdict_lines(problem: Conv, record: Record, flags: Values) -> Iterator[str]:
    words, checks = _WORDS[problem.pass_name], [*record.checks, *record.further_checks]
    for damage in record.damage:
        yield f"{words.verified} FAILED: {damage}"
    if checks and not record.status.stopped:
        check = next((check for check in checks if not check.passed), checks[0])
        if logs_as_json(flags.environment):
            yield _json({"verification": _logged_verdict(words, record, check)})
        elif not check.passed:
            yield f"{words.verified} FAILED: {text.failed_figure(check)}"
        elif not record.damage:
            limit = "" if problem.is_bias else f" < {check.rms_limit:g}"
            yield f"{words.verified} Verifies OK on CPU reference ({check.rms:g}{limit})"
        if not check.passed:
            yield from text.failure_details(check)
        yield f"Check: {problem.pass_name}: {coverage(checks, problem.result.count)}"
        if check.passed and check.rms_limit > _WEAK_LIMIT and any(other.exact for other in checks):
            yield "Note: on this data honest rounding could rival the result, so the verdict rests on the integers."
    last_forward = problem.pass_name == ("bias_fwd" if flags["bias"] else "fwd")
    if problem.dtype.whole and flags["forw"] != 1 and last_forward and checks:
        yield NO_INT8_BACKWARD


def _logged_verdict(words: _Words, record: Record, check: Check) -> dict[str, Any]:
    by_rms = check.passed or check.rms > check.rms_limit
    figure, limit = (check.rms, check.rms_limit) if by_rms else (check.worst.ratio, 1)
    return {
        "direction": words.checked,
        "status": "OK" if record.status is Status.PASSED else "FAILED",
        "reference": "CPU",
        "error": figure if math.isfinite(figure) else 1.79769e308,
        "tolerance": limit,
    }


def _json(fields: Mapping[str, Any]) -> str:
    return (
        json.dumps(fields, separators=(",", ":")).replace(" ", "\\u0020").replace("MIOpenDriver", "MIOpen\\u0044river")
    )
