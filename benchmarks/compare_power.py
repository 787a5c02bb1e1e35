"""How often `compare` raises a false alarm on the bnorm speed set, and how often it finds a slowdown of 7%.

python benchmarks/compare_power.py FOLDER [OPTIONS OF BATCH...], on a GPU. Runs that FOLDER holds are not repeated.
"""

import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from mdriver.harness.record import Record
from mdriver.results.comparison import Comparison, Pair
from mdriver.results.reading import read_results

HERE = Path(__file__).parent
RUNS, SLOWDOWN, THRESHOLD, LEAST_MS = 5, 1.07, 0.05, 0.020
folder, options = Path(sys.argv[1]), sys.argv[2:]


def run(name: str, delays_ns: dict[str, float] | None = None) -> list[Record]:
    results, delays = folder / f"{name}.jsonl", folder / f"{name}-delays.json"
    command = [sys.executable, "-m", "mdriver", "batch", HERE.parent / "configs/bench/bnorm.txt", "--json", results]
    if not results.exists():
        if delays_ns is not None:
            delays.write_text(json.dumps({command: max(0, round(ns)) for command, ns in delays_ns.items()}))
            command += ["--solver", HERE / "delayed_bnorm.py"]
        environment = {**os.environ, "DELAYS": str(delays)}
        subprocess.run([*command, *options], env=environment, stdout=subprocess.DEVNULL, check=True)
    return read_results(results).records


def delayed(runs: list[list[Record]]) -> list[Record]:
    """A further run, in which a kernel that waits follows each call. Two earlier ones calibrate the waits."""
    goals = [SLOWDOWN * statistics.median(record.rank for record in row) for row in zip(*runs, strict=True)]
    delays_ns: dict[str, float] = {}
    for name in ("calibration1", "calibration2"):
        for record, goal in zip(run(name, delays_ns), goals, strict=True):
            delays_ns[record.command] = max(0, delays_ns.get(record.command, 0) + 1e6 * (goal - record.rank))
    return run("delayed", delays_ns)


def scaled(records: list[Record]) -> list[Record]:
    return [replace(r, time_ms=SLOWDOWN * r.rank, samples_ms=[SLOWDOWN * ms for ms in r.samples_ms]) for r in records]


def compared(old: Sequence[Record], new: Sequence[Record]) -> Comparison:
    return Comparison({"old": old}, "new", new, THRESHOLD)


def report_finds(what: str, comparisons: list[Comparison]) -> None:
    large: list[list[Pair]] = [[p for p in one.pairs if p.old and p.old.rank >= LEAST_MS] for one in comparisons]
    shares = [sum(pair.verdict == "slower" for pair in pairs) / len(pairs) for pairs in large]
    ratios = statistics.quantiles((pair.change.ratio for pairs in large for pair in pairs if pair.change), n=20)
    sizes = f"{len(large[0])} kernels, nine in ten of them slower by {ratios[0] - 1:.1%} to {ratios[-1] - 1:.1%}"
    print(f"{what}: found {statistics.fmean(shares):.1%}, in the worst comparison {min(shares):.1%} ({sizes})")


folder.mkdir(parents=True, exist_ok=True)
runs = [run(f"run{number}") for number in range(RUNS)]
unchanged = [compared(old, new) for old, new in permutations(runs, 2)]
verdicts = Counter(pair.verdict for one in unchanged for pair in one.pairs)
alarms = sum(bool(one.objections) for one in unchanged)
print(f"{runs[0][0].device}, {' '.join(options)}")
print(f"unchanged: {alarms} alarms in {len(unchanged)} comparisons; rows: {dict(verdicts)}")
report_finds("samples scaled", [compared(old, scaled(new)) for old, new in permutations(runs, 2)])
slowed = delayed(runs)
report_finds("kernels delayed", [compared(old, slowed) for old in runs])
