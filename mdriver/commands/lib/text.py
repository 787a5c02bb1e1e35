"""Lines that every op prints. Scripts search this output, so mind the rules in docs/usage.md before adding one."""

import math
import platform
import shlex
import time
from collections.abc import Iterator, Sequence
from itertools import starmap

from mdriver import __version__
from mdriver.base import machine
from mdriver.base.status import Status
from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Coverage
from mdriver.core.probe import Probe
from mdriver.harness.record import Check, ProbeResult, ProbeStatus, Record
from mdriver.harness.selection.names import variant_name
from mdriver.ops import op_named
from mdriver.runtime.device import DeviceInfo


def timestamp_line(device: DeviceInfo, device_count: int) -> str:
    vendor = {"AuthenticAMD": "AMD", "GenuineIntel": "Intel"}.get(next(iter(machine.cpu_facts("vendor_id")), ""))
    fields = {
        "Timestamp": time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
        "Host Name": platform.node(),
        "Operating System": f"{platform.system()} {platform.release()}",
        "ROCm": device.runtime.removeprefix("HIP ") if device.backend == "hip" else "0.0.0",
        "MIOpen Driver": __version__,
        "CPU Vendor": vendor or "unknown",
        "CPU Model": f"{len(set(machine.cpu_facts('physical id'))) or 1} x {machine.cpu_model()}",
        "RAM Size": f"{round(machine.total_memory() / 2**30)} GB",
        "GPU Model": "0 x none" if device.backend == "cpu" else f"{device_count} x {device.name}",
        "AMDGPU Driver": machine.amdgpu_version(),
    }
    return "; ".join(f"{name}: {value}" for name, value in fields.items())


def device_line(record: Record, solver: str | None = None) -> str:
    arch = f" ({record.arch})" if record.arch else ""
    line = f"Device: {record.backend}, {record.device or 'not named'}{arch}; kernels by {record.kernels}"
    line += f", solver {solver}" if solver else ""
    return line + ("; the times are a processor's, not a GPU's" if record.backend == "cpu" else "")


def comparison_lines(record: Record) -> Iterator[str]:
    if not record.time_ms:
        return
    ours = f"against {record.time_ms:f} ms (medians)"
    if record.peer_ms:
        yield f"Peer: {record.peer} takes {record.peer_ms:f} ms {ours}; speed {record.speed_against_peer:.2f}"
    if record.floor_ms:
        yield f"Floor: {record.floor_ms:f} ms {ours}; share {record.share_of_floor:.2f}"


def variant_lines(record: Record) -> Iterator[str]:
    if record.variants:
        yield f"Tuning: the variants of {record.pass_name}, by median time; only the one marked * is verified"
    width = max((len(one.solver) for one in record.variants), default=0)
    for one in record.variants:
        mark = "*" if (one.solver, one.variant) == (record.solver, record.variant) else " "
        name = shlex.quote(variant_name(one.variant))
        yield f"  {mark} {one.time_ms:13f} ms  {one.solver:<{width}}  {name}"


def launch_lines(record: Record) -> Iterator[str]:
    total = math.fsum(one.time_ms for one in record.launches)
    if record.launches:
        yield f"Launches: {record.pass_name} takes {total:f} ms with events between them (medians)"
    width = max((len(one.kernel) for one in record.launches), default=0)
    for place, one in enumerate(record.launches, start=1):
        sizes = f"{one.count} launches of " * (one.count > 1) + f"{one.blocks} x {one.threads} threads"
        yield f"  {place}. {one.kernel:<{width}} {one.time_ms:13f} ms {one.time_ms / (total or 1):4.0%}  {sizes}"


def library_time_line(record: Record) -> str:
    return f"Library: {record.kernels} itself counts {record.library_ms:f} ms, without the gaps between its kernels"


def failed_figure(check: Check) -> str:
    """What follows the colon of a FAILED line: the figure and limit of the check that failed."""
    if check.rms <= check.rms_limit or math.isinf(check.rms_limit):
        what = check.statistic or "worst element"
        return f"{check.worst.ratio:g} > 1 ({what}, in units of its bound)"
    return f"{check.rms:g} > {check.rms_limit:g} (RMS)"


def failure_details(check: Check) -> Iterator[str]:
    worst = check.worst
    if check.coverage is Coverage.SHARE:
        found = f"{worst.value:g} of {check.name}"
        yield f"  {check.statistic}: {found}, should be {worst.expected:g} within {worst.bound:.3g}"
        return
    place = f"{check.name}[{', '.join(map(str, worst.index))}]"
    kind, place = (
        ("checksum", f"the one from {place} on") if check.coverage is Coverage.CHECKSUM else ("element", place)
    )
    yield f"  worst {kind}: {place} is {worst.value:.9g}, should be {worst.expected:.9g} within {worst.bound:.3g}"
    yield f"  wrong {kind}s: {check.wrong} of {check.elements}"
    if check.where:
        yield f"  where: {'; '.join(check.where)}"


def cause_lines(record: Record) -> Iterator[str]:
    """After the lines of a failure."""
    if probe := record.failed_probe:
        yield f"  probe: {probe}, in {record.probes[probe].detail}. That suggests {Probe(probe).suggests}."
    if names := record.admitted_by:
        meanings = "; ".join(Allowance(name).admits for name in names)
        yield f"  allowance: --allow {','.join(names)} would admit this result, if it is intended: {meanings}."
    if blame := record.variant_blame:
        yield f"  variant: {blame}."
    yield f"  reproduce: {record.reproduce}"


def checked_line(record: Record) -> str:
    """What a pass rests on."""

    def words(name: str, result: ProbeResult) -> str:
        bits = ["same bits" if record.deterministic else "bits differ"] * (name == Probe.REPEAT)
        remarks = [
            *bits,
            *["sampled"] * result.sampled,
            *["inconclusive"] * (result.status is ProbeStatus.INCONCLUSIVE),
        ]
        return name + f" ({', '.join(remarks)})" * bool(remarks)

    calls = 1 + sum(result.calls for result in record.probes.values())
    probes = (
        f"{calls} calls; probes {', '.join(starmap(words, record.probes.items()))}"
        if record.probes
        else "1 call; no probes"
    )
    return f"Check: {probes}; {_allowances(record)}"


def direction(record: Record) -> str:
    return "Backward" if op_named(str(record.op)).is_backward(record.pass_name) else "Forward"


def stopped_line(record: Record) -> str:
    """The original's line for a pass that could not run."""
    code = record.status.exit_code
    if record.status is not Status.CRASHED:
        return f"ParseCmdLineArgs() FAILED, rc = {code}"
    if record.chain is None:  # no plan was settled on, so nothing was launched
        return f"AllocateBuffersAndCopy() FAILED, rc = {code}"
    return f"Run{direction(record)}GPU() FAILED, rc = {code:#x}"


def ranking_lines(runs: Sequence[tuple[str, Record]], of_library: bool, with_ratios: bool) -> Iterator[str]:
    """Of the solvers of one pass, each with its name."""
    ranked = sorted(runs, key=lambda run: run[1].rank)
    width, (_, best) = max(len(name) for name, _ in runs), ranked[0]
    yield f"Ranking: {best.pass_name}, by median time"
    for place, (name, record) in enumerate(ranked, start=1):
        time_ms = "" if record.time_ms is None else f"{record.time_ms:f} ms"
        remarks = [*(_particulars(record, best) if of_library else ())]
        remarks += [ratio] if with_ratios and (ratio := _ratio(record, best)) else []
        remarks += [f"{', '.join(record.unchecked)} unchecked"] * bool(record.unchecked)
        yield "; ".join([f"  {place}. {name:<{width}} {time_ms:>16}  {status_word(record)}", *remarks])


def _ratio(record: Record, best: Record) -> str:
    ratio = record.rank / best.rank if record is not best and best.rank else math.inf
    return f"{ratio:.2f} times the best time" * math.isfinite(ratio)


def _particulars(record: Record, best: Record) -> Iterator[str]:
    if record.workspace is not None:
        yield f"workspace {record.workspace}"
    if record.status is Status.PASSED:
        yield _allowances(record)
    if record.chosen_by_find:
        yield ", ".join(filter(None, ["Find's choice", _ratio(record, best)]))


def _allowances(record: Record) -> str:
    return f"allowed {', '.join(record.allowed)}" if record.allowed else "no allowance needed"


def status_word(record: Record) -> str:
    """Scripts written for the original search for FAILED."""
    return {Status.FAILED: "FAILED", Status.CRASHED: "FAILED (crashed)"}.get(record.status, record.status.value)
