from dataclasses import replace

from mdriver.ops.toy import FLAGS

from mdriver.commands.lib import lines
from mdriver.commands.lib.command import Command
from mdriver.commands.lib.raw import RawFiles

_FILES = RawFiles(FLAGS, FLAGS["dump_root"], dumps={"z": "shifted"})


def _jobs(jobs, flags, notes):
    for job in _FILES.jobs(jobs, flags, notes):
        yield job.produced_by(replace(job.problem, pass_name="fwd"), y="y") if job.problem.backward else job


def _timing_lines(problem, record, flags):
    title = "Backward Toy" if problem.backward else "Forward Toy"
    return lines.times(record, title, title) if flags["time"] else []


def _verdict_lines(problem, record, flags):
    title = "Backward Toy" if problem.backward else "Forward Toy"
    return lines.verdict(record, lambda: f"{title} Verifies", lambda check, figure: f"{title} FAILED: {figure}")


COMMAND = Command(_timing_lines, _verdict_lines, jobs=_jobs)
