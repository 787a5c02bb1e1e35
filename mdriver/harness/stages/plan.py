"""The first stage: all that can be refused is refused, before any memory is taken."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mdriver.base import digests, machine
from mdriver.base.errors import RunError, UnsupportedError, size_text
from mdriver.base.files import make_writable_folder
from mdriver.core.plan import Plan
from mdriver.core.problem import outputs_of
from mdriver.core.solver import Solver
from mdriver.harness import buffers, dump, loading
from mdriver.harness.context import Context
from mdriver.harness.job import Find, Job, Race, Selection
from mdriver.harness.outcome import ActiveSolver, FilesRead, Planned, Ranked, Result, Unverifiable
from mdriver.harness.record import NOT_VERIFIABLE
from mdriver.harness.selection.candidates import Candidates, candidates_for, immediate_solutions
from mdriver.harness.selection.database import TuningDatabase
from mdriver.harness.selection.persistence import before_race
from mdriver.harness.selection.solvers import applicable, refusals
from mdriver.harness.selection.variants import Variants
from mdriver.harness.timing.timer import Stopwatch, flush_bytes
from mdriver.host_ref.conv.bound import admits_zeros
from mdriver.host_ref.lib.reference import scratch_bytes


@dataclass(frozen=True)
class Plans:
    job: Job  # as it will run
    candidates: Candidates
    producers: Sequence[Plan]  # one for each of the job's
    baseline: Candidates | None
    database: TuningDatabase
    threads: int  # that have room to verify
    dump_path: Path | None

    @property
    def workspace(self) -> int:
        return _largest_workspace([*self.candidates.plans, *self.producers, *_plans_of(self.baseline)])


def plan_job(job: Job, context: Context) -> Plans:
    problem, selection, device = job.problem, job.selection, context.device
    files = dict.fromkeys(job.data.files.values())  # one may hold several tensors
    context.report(FilesRead({str(path.absolute()): digests.of_file(path) for path in files}))
    for flag, folder in job.dumps.folders.items():
        make_writable_folder(flag, folder)
    try:
        room, _ = _fit_memory(job, [], context)  # before planning, which is slow for vast problems
    except RunError:
        context.report(active_solver(job, applicable(problem, device.info, selection.solver)[0]))
        raise

    variants = Variants(problem, device)
    with Stopwatch() as planning:
        context.report(Ranked(shown := immediate_solutions(variants, selection, room)))
        if selection.solver.provider.chooses and selection.solver.name:  # it may fail as it compiles
            context.report(active_solver(job, applicable(problem, device.info, selection.solver)[0]))
        candidates = candidates_for(variants, selection, room, context.progress)
        context.report(Ranked(candidates.solutions or shown, candidates.causes, notes=candidates.notes))
        notes = before_race(variants.database, candidates, selection)
    stores = candidates.searches or (candidates.race and job.checking.verify_races)
    if stores and not (job.checking.verify or selection.only_lists):
        job = replace(job, checking=replace(job.checking, verify=True))
        notes += ["Tuning: a search verifies its winner even with -V 0, as only a verified one is kept."]
    if job.checking.verify and not job.checking.strict and admits_zeros(candidates.plans[0].magnification, problem):
        job = replace(job, checking=replace(job.checking, verify=False))
        context.report(Unverifiable(notes=[f"Note: {NOT_VERIFIABLE}."]))
    if candidates.in_place_of:
        runs = f"{candidates.ranked[0].solver.name} runs in place of {' and '.join(candidates.in_place_of)}"
        notes += [f"Note: {runs}, as blocks have waited for each other in vain on this device."]
    notes += candidates.plans[0].notes
    context.report(Planned(planning.ms - candidates.finding_ms, candidates.in_place_of, notes=notes))
    context.report(active_solver(job, candidates.ranked[0].solver))

    baseline = _baseline(job, variants, room, context)
    producers = [candidates_for(Variants(one.problem, device), one.selection, room).plans[0] for one in job.producers]
    _, threads = _fit_memory(job, [*candidates.plans, *producers, *_plans_of(baseline)], context)
    dumps = job.dumps
    dump_path = dumps.npz_folder and dump.dump_path(dumps.npz_folder, problem.pass_name, dumps.force, dumps.spared)
    return Plans(job, candidates, producers, baseline, variants.database, threads, dump_path)


def active_solver(job: Job, solver: Solver[Any]) -> ActiveSolver:
    numbers = (solver.id, int(solver.algorithm)) if solver.id or solver.algorithm >= 0 else (None, None)
    return ActiveSolver(job.selection.solver.provider.owner_of(job.problem.op), solver.name, *numbers)


def _baseline(job: Job, variants: Variants, room: int, context: Context) -> Candidates | None:
    """What a command that asked for just that solver would run."""
    if not (against := job.timing.against):
        return None
    find = job.selection.find and Find(Race.ON_A_GPU_IF_UNKNOWN, exhaustive=job.libraries_search)
    try:
        reasons = refusals(job.problem, context.device.info, against)
        if all(reasons.values()):
            raise UnsupportedError(next(iter(reasons.values())))
        selection = Selection(against, find=find, avoids_waits=job.selection.avoids_waits)
        return candidates_for(variants, selection, room, context.progress)
    except UnsupportedError as error:
        context.report(no_baseline(error))
        return None


def no_baseline(cause: UnsupportedError) -> Result:
    return Result(notes=[f"Note: no peer is timed, as {cause}."])


def _plans_of(candidates: Candidates | None) -> list[Plan]:
    return candidates.plans if candidates else []


def _fit_memory(job: Job, plans: Sequence[Plan], context: Context) -> tuple[int, int]:
    """Refuses a problem that cannot fit. Returns the device's spare bytes, and how many threads have room to verify."""
    device, dumps = context.device, job.dumps
    discarded = (t for one in job.producers for t in outputs_of(one.problem) if t.name not in one.feeds)
    sizes = [_largest_workspace(plans), *(tensor.size for tensor in (*job.problem.tensors, *discarded))]
    on_device = buffers.bytes_needed(sizes, job.checking.buffer_check)
    on_device += max((plan.own_memory for plan in plans), default=0)
    on_device += flush_bytes(device.info) if job.timing.cold else 0
    if job.skips_if_too_large and on_device > (total := device.info.memory_bytes):
        raise UnsupportedError(f"it needs {size_text(on_device)} of memory, and the device has {size_text(total)}")
    has_files = bool(dumps.npz_folder or dumps.tensors or dumps.references or job.data.files)
    on_host = scratch_bytes(1) * job.checking.verify + dump.SCRATCH_BYTES * has_files + loading.host_bytes(job.data)
    if device.info.backend == "cpu":
        room = spare = _require("host", on_host + on_device, machine.free_memory())
    else:
        room = _require("device", on_device, device.free_memory())
        spare = _require("host", on_host, machine.free_memory())
    if device.shares_host_memory:
        left = _require("unified", on_host + on_device, machine.available_memory())
        room, spare = min(room, left), min(spare, left)
    return room, next((count for count in range(context.threads, 1, -1) if 2 * scratch_bytes(count) <= spare), 1)


def _largest_workspace(plans: Sequence[Plan]) -> int:
    return max((plan.workspace for plan in plans), default=0)


def _require(where: str, needed: int, free: int) -> int:
    if needed > free:
        raise RunError(f"not enough {where} memory: {size_text(needed)} needed, {size_text(free)} free")
    return free - needed
