"""Where a job runs, and whom it tells."""

from dataclasses import dataclass

from mdriver.base.progress import Progress, no_progress
from mdriver.harness.outcome import Report
from mdriver.runtime.device import Device


@dataclass(frozen=True)
class Context:
    device: Device
    threads: int  # of the host
    report: Report = lambda result: None
    progress: Progress = no_progress
