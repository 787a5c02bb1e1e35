"""What a runner is asked to do. Both processes import this, so whatever needs NumPy is imported in the task."""

from mdriver.commands.lib.op import load_op
from mdriver.core.problem import Problem
from mdriver.harness.record import Record
from mdriver.harness.settings import Settings
from mdriver.runtime.device import Device
from mdriver.session.runner import Reports


def run_on_device(
    problem: Problem, settings: Settings, record: Record, device: Device, reports: Reports
) -> tuple[Record, bool]:
    from mdriver.harness.run import run_problem

    def progress(stage: str, done: int, total: int) -> None:
        if not done:  # a stage begins
            reports.interim(record)
        reports.progress(stage, done, total)

    return record, run_problem(load_op(problem.op).implementation, problem, settings, device, progress, record)


def check_device(name: str, device: Device, reports: Reports) -> str:
    from mdriver.harness.selftest import run_check

    reports.progress(f"checking {name}", 0, 0)
    return run_check(name, device)
