"""Times every plan of every solver beside the floor and the peer, on a cold cache, to choose defaults by.

    python benchmarks/variants.py [--best N] FILE...

Each FILE holds commands, one on a line. `*` marks the plan that runs by default. Nothing is verified.
"""

import argparse
import contextlib
from dataclasses import replace
from pathlib import Path

from mdriver.base.progress import no_progress
from mdriver.commands.lib.op import load_op
from mdriver.commands.lib.request import read_request
from mdriver.harness.bench import Bench
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.choice import applicable_solvers
from mdriver.harness.floor import measure_floor
from mdriver.harness.record import Record
from mdriver.harness.settings import Job
from mdriver.harness.timing import Timer
from mdriver.host_ref.lib.workers import Workers
from mdriver.runtime.backends import open_device
from mdriver.runtime.device import Device, DeviceRequest

SAMPLES = 7


def race(device: Device, job: Job, best: int) -> None:
    problem, settings = job.problem, replace(job.settings, cold=True, iterations=SAMPLES)
    op, info, record = load_op(problem.op).implementation, device.info, Record.of(problem)
    solvers = applicable_solvers(op, problem, info, settings.solver)
    plans = [(solver.name, plan) for solver in solvers for plan in solver.plans(problem, info)]
    default = solvers[0].name, solvers[0].plan(problem, info).variant
    device.compile_ahead((launch for _, plan in plans for launch in plan.launches), settings.threads)
    with device.scope(), contextlib.closing(Workers(1)) as workers:
        timer = Timer(device, settings, no_progress)
        memory = DeviceTensors(device, problem.tensors, max(plan.workspace for _, plan in plans), 0)
        reference = op.reference(problem, settings)
        bench = Bench(problem, reference, settings, device, memory, timer, workers, no_progress, record, None)
        bench.fill_inputs()
        timed = [(bench.time(plan, "timing")[0].median_ms, name, plan.variant) for name, plan in plans]
        refused = op.peer.refusal(problem, info)
        peer_ms = float("nan") if refused else bench.time(op.peer.plan(problem, info), "timing")[0].median_ms
        with timer.turn("finding the floor"):
            measure_floor(device, timer, problem, record)
    print(f"{problem.command}: floor {record.floor_ms:.4f} ms, peer {peer_ms:.4f} ms")
    for place, (ms, name, variant) in enumerate(sorted(timed, key=lambda row: row[0])):
        if place < best or (name, variant) == default:
            mark, shares = " *"[(name, variant) == default], f"floor {record.floor_ms / ms:.2f} peer {peer_ms / ms:.2f}"
            print(f" {mark} {ms:.4f} ms  {shares}  {name}", *(f"{key}={value}" for key, value in variant.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--best", type=int, default=8, help="how many plans to show")
    arguments = parser.parse_args()
    lines = (line.partition("#")[0].split() for file in arguments.files for line in file.read_text().splitlines())
    requests = [read_request(words) for words in lines if words]
    opened = open_device(DeviceRequest(requests[0].options["backend"]))
    for request in requests:
        for one in request.jobs:
            race(opened, one, arguments.best)
