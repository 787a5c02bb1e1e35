"""`--shrink`: from a failure to a smallest problem that fails in the same way. docs/shrinking.md has the rules."""

from mdriver.harness.job import Job
from mdriver.harness.record import Record


def wants_shrinking(job: Job, record: Record) -> bool:
    return job.shrink_limit_s is not None and record.status.needs_reproducing
