"""Milliseconds that a batch takes for each tiny command: python benchmarks/batch_overhead.py [OPTIONS OF BATCH...]

The commands are distinct but share a kernel, so nothing is compiled. All is counted but start-up, which a batch of one
command gives, and the timed calls.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(count: int) -> float:
    lines = "".join(f"bnorm -n 2 -c 2 -H 2 -W 2 -m 1 -i 1 -V 0 --seed {seed}\n" for seed in range(1, count + 1))
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.jsonl")
        command = [sys.executable, "-m", "mdriver", "batch", "-", "--json", results, *sys.argv[1:]]
        start = time.perf_counter()
        subprocess.run(command, input=lines, text=True, stdout=subprocess.DEVNULL, check=True)
        elapsed = time.perf_counter() - start
        records = list(map(json.loads, results.read_text().splitlines()))
    assert len(records) == count
    return elapsed - sum(sum(record["samples_ms"]) for record in records) / 1e3


start_up = min(seconds(1) for _ in range(3))
print(f"start-up: {start_up:.2f} s")
for count in (300, 3000):
    print(f"{count} commands: {1e3 * (seconds(count) - start_up) / (count - 1):.1f} ms each", flush=True)
