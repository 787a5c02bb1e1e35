"""One further call of a user's kernels on the cpu back end, in a build that checks every access."""

import os
import time
from collections.abc import Sequence

from mdriver.base.errors import UsageError
from mdriver.core.plan import Plan
from mdriver.harness.bench import Bench
from mdriver.harness.outcome import Result
from mdriver.harness.record import Damage
from mdriver.runtime.faults import AccessCheck, BadAccessError, CheckTooSlow
from mdriver.runtime.source import UsersKernel

_LONGEST_S = 10.0


def check_accesses(bench: Bench, plan: Plan) -> None:
    """Raises at the first bad one. The call's results do not count, and the buffers must be reset after it."""
    device, job = bench.context.device, bench.job
    if device.info.backend != "cpu" or not any(isinstance(one.kernel, UsersKernel) for one in plan.every_launch):
        return
    if (wanted := os.environ.get("MDRIVER_CPU_CHECK") or "1") not in ("0", "1"):
        raise UsageError(f"MDRIVER_CPU_CHECK must be 0 or 1, not {wanted!r}")
    if wanted == "0":
        return
    limit_s = min(_LONGEST_S, job.timeout_s / 2) if job.timeout_s else _LONGEST_S
    bench.begin("checking the accesses")
    with device.scope():
        device.access_check = check = AccessCheck(bench.memory.extents)
        try:
            bench.memory.reset()
            call = plan.prepare(device, bench.memory.addresses, job.selection.solver.provider.owner)
            with device.lock.held():
                check.deadline = time.monotonic() + limit_s
                call.set_up()
                call.run()
        except CheckTooSlow:
            note = f"Note: checking every access was given up after {limit_s:g} s. It would cover a smaller problem."
            bench.context.report(Result(notes=[note]))
        finally:
            device.access_check = None


def traced(bench: Bench, plan: Plan, damage: Sequence[Damage]) -> Sequence[Damage]:
    """With the thread and the line behind a damaged guard, if a checked call on the same inputs shows them."""
    if damage and any(bench.memory.damaged_guards()):
        try:
            check_accesses(bench, plan)
        except BadAccessError as error:
            if blamed := bench.memory.blame(error):
                return [*damage, blamed]
    return damage
