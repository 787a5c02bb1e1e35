"""What a batch costs for each command: python benchmarks/batch_overhead.py [OPTIONS OF BATCH...]

The commands are tiny and distinct, but share a kernel, so that nothing is compiled. The work itself is the harness
called in a loop: planning, allocating, filling, loading and timing. Start-up is what a batch of one command takes.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from mdriver.commands.lib.request import read_request
from mdriver.harness.context import Context
from mdriver.harness.run import run_or_raise
from mdriver.runtime.backends import open_device

COMMAND = "bnorm -n 2 -c 2 -H 2 -W 2 -m 1 -i 1 -V 0"


def work_ms() -> float:
    request = read_request(COMMAND.split())
    with contextlib.closing(open_device(request.options.device_request)) as device:
        runs = timeit.repeat(
            lambda: run_or_raise(*request.jobs, Context(device, request.options.thread_count)), number=100
        )
    return 10 * min(runs)


def batch_ms(count: int) -> float:
    lines = "".join(f"{COMMAND} --seed {seed}\n" for seed in range(count))
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mdriver", "batch", "-", "--json", Path(folder, "results"), *sys.argv[1:]]
        start = time.perf_counter()
        subprocess.run(command, input=lines, text=True, stdout=subprocess.DEVNULL, check=True)
        return 1e3 * (time.perf_counter() - start)


work, start_up = work_ms(), min(batch_ms(1) for _ in range(3))
print(f"start-up {start_up:.0f} ms; the work itself {work:.1f} ms a command")
for count in (300, 3000):
    each = (batch_ms(count) - start_up) / (count - 1)
    print(f"{count} commands: {each:.1f} ms each, {each - work:.1f} beyond the work", flush=True)
