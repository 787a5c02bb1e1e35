"""Lines that every op prints. Scripts search this output, so mind the rules in docs/usage.md before adding one."""

import math
import platform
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


def ranking_lines(records: Sequence[Record], of_library: bool) -> Iterator[str]:
    """Of the solvers of one pass."""
    yield f"Ranking: {records[0].pass_name}, by median time"
    ranked = sorted(records, key=lambda record: record.rank)
    names = [_listed_name(record) if of_library else record.solver or "" for record in ranked]
    for place, (name, record) in enumerate(zip(names, ranked, strict=True), start=1):
        time_ms = "" if record.time_ms is None else f"{record.time_ms:f} ms"
        row = f"  {place}. {name:<{max(map(len, names))}} {time_ms:>16}  {status_word(record)}"
        yield "; ".join([row, *(_particulars(record, ranked[0]) if of_library else ())])


def _listed_name(record: Record) -> str:
    return f"{record.solver_id}/{record.solver}" if record.solver_id else record.solver or "Find"


def _particulars(record: Record, best: Record) -> Iterator[str]:
    if record.workspace is not None:
        yield f"workspace {record.workspace}"
    if record.status is Status.PASSED:
        yield _allowances(record)
    if record.chosen_by_find:
        ratio = record.rank / best.rank if record is not best and best.rank else math.inf
        yield "Find's choice" + f", {ratio:.2f} times the best time" * math.isfinite(ratio)


def _allowances(record: Record) -> str:
    return f"allowed {', '.join(record.allowed)}" if record.allowed else "no allowance needed"


def status_word(record: Record) -> str:
    """Scripts written for the original search for FAILED."""
    return {Status.FAILED: "FAILED", Status.CRASHED: "FAILED (crashed)"}.get(record.status, record.status.value)
