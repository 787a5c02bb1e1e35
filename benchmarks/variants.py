"""Times every plan of every solver beside the floor and the peer, on a cold cache, to choose defaults by.

    python benchmarks/variants.py [--best N] FILE...

Each FILE holds commands, one on a line. `*` marks the plan that runs by default. Nothing is verified.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from mdriver.commands.lib.request import read_request
from mdriver.harness.bench import open_bench
from mdriver.harness.context import Context
from mdriver.harness.job import Job
from mdriver.harness.selection.solvers import applicable, refusals
from mdriver.harness.timing.floor import measure_floor
from mdriver.harness.timing.timer import Timer
from mdriver.host_ref import reference_for
from mdriver.providers import PEER
from mdriver.runtime.backends import open_device

SAMPLES = 7


def race(context: Context, job: Job, best: int) -> None:
    problem, spec, device, info = job.problem, job.selection.solver, context.device, context.device.info
    solvers = applicable(problem, info, spec)
    plans = [(solver.name, plan) for solver in solvers for plan in solver.plans(problem, info)]
    default = solvers[0].name, solvers[0].plan(problem, info).variant
    peers = [solver.plan(problem, info) for solver, refusal in refusals(problem, info, PEER).items() if not refusal]
    device.compile_ahead((launch for _, plan in plans for launch in plan.every_launch), context.threads)
    with device.scope():
        timer = Timer(device, replace(job.timing, cold=True, iterations=SAMPLES), context.progress)
        with open_bench(job, context, timer, max(plan.workspace for _, plan in plans), threads=1) as bench:
            bench.generate(reference_for(problem, job.conditions))
            timed = [(bench.time(plan, spec, "timing")[0].median_ms, name, plan.variant) for name, plan in plans]
            peer_ms = bench.time(peers[0], PEER, "timing")[0].median_ms if peers else float("nan")
        floor_ms = measure_floor(device, timer, problem).ms
    print(f"{problem.command}: floor {floor_ms:.4f} ms, peer {peer_ms:.4f} ms")
    for place, (ms, name, variant) in enumerate(sorted(timed, key=lambda row: row[0])):
        if place < best or (name, variant) == default:
            mark, shares = " *"[(name, variant) == default], f"floor {floor_ms / ms:.2f} peer {peer_ms / ms:.2f}"
            print(f" {mark} {ms:.4f} ms  {shares}  {name}", *(f"{key}={value}" for key, value in variant.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--best", type=int, default=8, help="how many plans to show")
    arguments = parser.parse_args()
    lines = (line.partition("#")[0].split() for file in arguments.files for line in file.read_text().splitlines())
    requests = [read_request(words) for words in lines if words]
    options = requests[0].options
    opened = Context(open_device(options.device_request), options.thread_count)
    for request in requests:
        for one in request.jobs:
            race(opened, one, arguments.best)
