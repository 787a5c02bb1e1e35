"""One problem, from allocation to verdict."""

import contextlib

from mdriver.base import machine
from mdriver.base.errors import RunError, StrayAccessError, explained, size_text
from mdriver.base.progress import Counter, Progress
from mdriver.core.plan import Plan
from mdriver.core.problem import Problem
from mdriver.core.solver import P
from mdriver.harness import buffers, dump, raw_files
from mdriver.harness.bench import Bench, SpoiltBySearch, Stopwatch
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.choice import applicable_solvers
from mdriver.harness.find import SolverChoice, name_in
from mdriver.harness.floor import measure_floor
from mdriver.harness.op import Implementation
from mdriver.harness.record import Check, Record
from mdriver.harness.settings import Job, RawFiles, Settings
from mdriver.harness.timing import Timer, flush_bytes
from mdriver.host_ref.lib.reference import SCRATCH_BYTES
from mdriver.host_ref.lib.workers import Workers
from mdriver.runtime.device import Device


def run_problem(
    op: Implementation[P], problem: P, settings: Settings, device: Device, progress: Progress, record: Record
) -> bool:
    """Fills in the record as it goes, and says whether it came to the end. Whatever goes wrong is in the record."""
    try:
        if settings.warm_up:
            with Stopwatch() as warm_up:
                run_or_raise(op, settings.warm_up, device, progress, Record(record.command))
            record.host.warm_up_ms = warm_up.ms
        run_or_raise(op, Job(problem, settings), device, progress, record)
    except Exception as error:
        record.stop(explained(error))
        return False
    finally:
        record.notes[:] = dict.fromkeys(record.notes)
    return True


def run_or_raise(op: Implementation[P], job: Job, device: Device, progress: Progress, record: Record) -> None:
    with device.scope():
        _run(op, *job, device, progress, record)


def _run(
    op: Implementation[P], problem: P, settings: Settings, device: Device, progress: Progress, record: Record
) -> None:
    # All that can be refused is refused first.
    try:
        room, _ = _fit_memory(problem, [], settings, device)  # before planning, which is slow for vast problems
    except RunError:
        name_in(record, applicable_solvers(op, problem, device.info, settings.solver)[0])
        raise
    with Stopwatch() as planning:
        choice = SolverChoice(op, problem, settings, device, record, room)
    record.host.planning_ms = planning.ms
    peer = None
    if settings.peer and (refusal := op.peer.refusal(problem, device.info)):
        record.notes.append(f"Note: no peer is timed, as {refusal}.")
    elif settings.peer:
        peer = op.peer.plan(problem, device.info)
    feeder = None
    if settings.feeder:
        feeder = SolverChoice(op, *settings.feeder, device, Record(record.command), room).candidates[0]
    _, threads = _fit_memory(problem, [*choice.candidates, *filter(None, [peer, feeder])], settings, device)
    dump_path = dump.dump_path(settings.dump, problem.pass_name, settings.force) if settings.dump else None

    Counter(progress, "compiling")
    timer = Timer(device, settings, progress)
    with device.scope(), contextlib.closing(Workers(threads)) as workers:
        workspace = max(plan.workspace for plan in (*choice.candidates, *filter(None, [feeder])))
        memory = DeviceTensors(device, problem.tensors, workspace, settings.buffer_check, settings.padded)
        bench = Bench(
            problem, op.reference(problem, settings), settings, device, memory, timer, workers, progress, record, feeder
        )
        if settings.poison_each_call:
            timer.before_each_call = memory.reset_outputs
        try:
            bench.test(choice)
            _judge(record)
            Counter(progress, "finishing")
            for name, path in settings.raw.dumps.items():
                raw_files.save(path, memory, name)
                record.notes.append(f"Wrote output to file {path}")
            if dump_path:
                Counter(progress, "dumping")
                dump.write_dump(dump_path, memory)
            if record.status == "passed" and bench.test_on_integers():
                _judge(record)
                if dump_path and record.status != "passed":
                    dump.write_dump(dump_path, memory)
                if peer:
                    bench.fill_inputs()
        except SpoiltBySearch:
            _judge(record)
            return
        except StrayAccessError as error:
            if not (damage := memory.blame(error.address)):
                raise
            record.damage.append(damage)
            _judge(record)
            return
        if record.status != "failed":
            choice.keep_winners()
        if peer:
            timing, call = bench.time(peer, "timing the peer")
            record.peer_implementation = call.implementation()
            record.peer, record.peer_ms, record.peer_timing = op.peer.owner, timing.median_ms, timing.method
    if settings.floor:  # its buffers take the place of the problem's
        timer.before_each_call = lambda: None
        with timer.turn("finding the floor"):
            measure_floor(device, timer, problem, record)


def _fit_memory(problem: Problem, plans: list[Plan], settings: Settings, device: Device) -> tuple[int, int]:
    """Refuses a problem that cannot fit. Returns the device's spare bytes, and how many threads have room to verify."""
    sizes = [max((plan.workspace for plan in plans), default=0), *(tensor.size for tensor in problem.tensors)]
    on_device = buffers.bytes_needed(sizes, settings.buffer_check)
    on_device += max((plan.own_memory() for plan in plans), default=0)
    on_device += flush_bytes(device.info) if settings.cold else 0
    on_host = SCRATCH_BYTES * settings.verify + dump.SCRATCH_BYTES * bool(settings.dump or settings.raw != RawFiles())
    if device.info.backend == "cpu":
        room = spare = _require("host", on_host + on_device, machine.free_memory())
    else:
        room = _require("device", on_device, device.free_memory())
        spare = _require("host", on_host, machine.free_memory())
    return room, min(settings.threads, 1 + spare // (2 * SCRATCH_BYTES))


def _require(where: str, needed: int, free: int) -> int:
    if needed > free:
        raise RunError(f"not enough {where} memory: {size_text(needed)} needed, {size_text(free)} free")
    return free - needed


def _judge(record: Record) -> None:
    faults = [f"{damage.name}: {damage.what}" for damage in record.damage]
    faults += [_fault(check) for check in (*record.checks, *record.further_checks) if not check.passed]
    record.status = "failed" if faults else "passed" if record.checks else "unverified"
    record.message = "; ".join(faults) if faults or record.checks else "verification was not asked for"


def _fault(check: Check) -> str:
    if check.coverage == "share":
        return f"{check.name}: a share of {check.worst.value:g} is kept, in place of {check.worst.expected:g}"
    if not check.wrong:
        return f"{check.name}: RMS figure {check.rms:g} exceeds {check.rms_limit:g}"
    what = {"full": "elements", "sampled": "sampled elements", "checksum": "checksums"}[check.coverage]
    return f"{check.name}: {check.wrong} of {check.elements} {what} exceed their bound{' on integers' * check.exact}"
