"""Makes the record of a job's outcome. Nothing in the harness reads it."""

import math
from dataclasses import replace

from mdriver.base.status import Status
from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Coverage
from mdriver.core.problem import Problem, least_bytes
from mdriver.harness import outcome as stage
from mdriver.harness.job import Job
from mdriver.harness.outcome import Outcome
from mdriver.harness.record import NOT_VERIFIABLE, NOT_VERIFIED, Check, HostTimes, Origin, Record, now


def blank_record(job: Job, origin: Origin) -> Record:
    """What is known before anything has run."""
    problem: Problem = job.problem
    return Record(
        problem.command,
        op=problem.op,
        pass_name=problem.pass_name,
        family=problem.family,
        environment=dict(job.environment),
        exported=dict(job.exported),
        started=now(),
        bytes=least_bytes(problem) or None,
        flops=problem.flops,
        **vars(origin),
    )


def record_of(job: Job, origin: Origin, outcome: Outcome) -> Record:
    """A stage that was never reached leaves its fields empty."""
    ranked, solver, selected = (
        outcome.last(stage.Ranked),
        outcome.last(stage.ActiveSolver),
        outcome.last(stage.Selected),
    )
    timed, baseline, floor = outcome.last(stage.Timed), outcome.last(stage.Baseline), outcome.last(stage.Floor)
    compiling, calls = outcome.last(stage.Compiling), outcome.every(stage.Verified)
    probes = outcome.every(stage.Probed)
    checks, further_checks = _checks(outcome)
    status, message, afterwards = _verdict(outcome)
    notes = (note for result in outcome.results for note in result.notes)
    record = replace(
        blank_record(job, origin),
        status=status,
        retryable=status is Status.CRASHED and all(stop.retryable for stop in outcome.every(stage.Stopped)),
        notes=list(dict.fromkeys([*notes, *afterwards])),
        solver=solver.name if solver else None,
        in_place_of=list(planned.in_place_of) if (planned := outcome.last(stage.Planned)) else [],
        solver_id=solver.id if solver else None,
        algorithm=solver.algorithm if solver else None,
        solutions=list(ranked.solutions) if ranked else [],
        chosen_by_find=bool(ranked and ranked.causes is not None),
        kernels=solver.owner if solver else None,
        implementation=timed.implementation if timed else None,
        variant=dict(selected.variant) if selected else {},
        variant_source=selected.source if selected else None,
        variants=list(searched.variants) if (searched := outcome.last(stage.Searched)) else [],
        tuned=selected.tuned if selected else False,
        workspace=selected.workspace if selected else None,
        chain=selected.chain if selected and selected.chain is not None else compiling.chain if compiling else None,
        magnification=selected.magnification if selected else None,
        seed=job.data.seed,
        checks=checks,
        further_checks=further_checks,
        unchecked=[name for call in calls for name in call.unchecked],
        damage=[damage for call in calls for damage in call.damage],
        probes={str(one.probe): one.result for one in probes},
        allowed=[str(one) for one in Allowance if any(one in call.allowed for call in calls)],
        admitted_by=[str(one) for call in calls for one in call.admitted_by],
        deterministic=next((one.deterministic for one in probes if one.deterministic is not None), None),
        timing=timed.samples.method if timed else None,
        time_ms=timed.samples.median_ms if timed else None,
        samples_ms=list(timed.samples.ms) if timed else [],
        launches=list(each.launches) if (each := outcome.last(stage.LaunchesTimed)) else [],
        noise=timed.samples.noise if timed else None,
        wall_ms=timed.wall_ms if timed else None,
        clocks=timed.clocks if timed else None,
        library_ms=own.ms if (own := outcome.last(stage.TimedByLibrary)) else None,
        host=_host_times(outcome),
        peer=baseline.owner if baseline else None,
        peer_implementation=baseline.implementation if baseline else None,
        peer_ms=baseline.samples.median_ms if baseline else None,
        peer_timing=baseline.samples.method if baseline else None,
        floor_ms=floor.ms if floor else None,
        floor_source=floor.source if floor else None,
        copy_gb_per_s=floor.copy_gb_per_s if floor else None,
        peak_tflop_per_s=floor.peak_tflop_per_s if floor else None,
        files={path: digest for read in outcome.every(stage.FilesRead) for path, digest in read.digests.items()},
    )
    if record.variant_blame and (status is Status.FAILED or not outcome.last(stage.Tested)):
        message += f"; the variant {record.variant_blame}"
    return replace(record, message=message)


def _checks(outcome: Outcome) -> tuple[list[Check], list[Check]]:
    """One for each output of the first call, and then all others."""
    calls = [call.checks for call in outcome.every(stage.Verified) if call.checks]
    first, *later = calls or [()]
    usual = [check for check in first if check.coverage in (Coverage.FULL, Coverage.SAMPLED)]
    return usual, [*first[len(usual) :], *(check for checks in later for check in checks)]


def _verdict(outcome: Outcome) -> tuple[Status, str, list[str]]:
    """With a note on a later mishap, which must not hide a wrong result."""
    calls, stops = outcome.every(stage.Verified), outcome.every(stage.Stopped)
    if faults := [fault for call in calls for fault in call.faults]:
        causes = [
            f"found by the probe {one.probe}, in {one.result.detail}"
            for one in outcome.every(stage.Probed)
            if one.faults
        ]
        causes += [f"--allow {','.join(call.admitted_by)} would admit it" for call in calls if call.admitted_by]
        return Status.FAILED, "; ".join([*faults, *causes]), [f"Afterwards: {stop.message}" for stop in stops]
    if stops:
        probe = probing.probe if (probing := outcome.last(stage.Probing)) else None
        unnamed = probe and f"({probe})" not in stops[-1].message
        return stops[-1].status, stops[-1].message + (f", while probing ({probe})" if unnamed else ""), []
    if any(call.checks for call in calls):
        return Status.PASSED, "", []
    return Status.UNVERIFIED, NOT_VERIFIABLE if outcome.last(stage.Unverifiable) else NOT_VERIFIED, []


def _host_times(outcome: Outcome) -> HostTimes:
    planned, selected, timed = outcome.last(stage.Planned), outcome.last(stage.Selected), outcome.last(stage.Timed)
    warmed_up = outcome.last(stage.WarmedUp)
    return HostTimes(
        planning_ms=planned.ms if planned else 0.0,
        compiling_ms=selected.compiling_ms if selected else 0.0,
        searching_ms=selected.searching_ms if selected else 0.0,
        warm_up_ms=warmed_up.ms if warmed_up else None,
        verifying_ms=math.fsum(call.ms for call in outcome.every(stage.Verified)),
        probing_ms=math.fsum(probe.ms for probe in outcome.every(stage.Probed)),
        first_call_ms=timed.first_call_ms if timed else 0.0,
    )
