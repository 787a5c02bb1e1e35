"""How well `history` finds steps and drifts, and what a year costs it: python benchmarks/history_power.py

The times are simulated, with independent normal noise of 2% in each run. The year's records are copies of a verified
conv's, in full size.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from mdriver.results.history.trends import History, Kind

MDRIVER = [sys.executable, "-m", "mdriver"]
HISTORIES, RUNS, PROBLEMS, NOISE, STEP, THRESHOLD = 40, 60, 200, 0.02, 1.07, 0.04
BARE = {"format": 1, "status": "passed", "pass": "fwd"}
random = np.random.default_rng(0)


def noisy(times: np.ndarray) -> np.ndarray:
    return times * random.normal(1, NOISE, times.shape)


def write_runs(folder: Path, times: np.ndarray, record: dict[str, object]) -> list[Path]:
    """`times` has a row for each run."""
    paths = [folder / f"night-{run}.jsonl" for run in range(len(times))]
    for run, path in enumerate(paths):
        started = datetime(2025, 1, 1, tzinfo=timezone.utc) + timedelta(days=run)
        with path.open("w") as file:
            for problem, ms in enumerate(times[run]):
                own = {
                    "command": str(problem),
                    "time_ms": ms,
                    "started": (started + timedelta(seconds=problem)).isoformat(),
                }
                print(json.dumps(record | own), file=file)
    return paths


def findings(folder: Path, times: np.ndarray) -> list[list]:
    trends = History(write_runs(folder, times, BARE), THRESHOLD, print).trends
    return [trend.findings for trend in sorted(trends, key=lambda trend: int(trend.problem.command))]


def measure_power(folder: Path) -> None:
    runs, flat = np.arange(RUNS)[:, None], np.ones((RUNS, PROBLEMS))
    alarms = sum(len(found) for _ in range(HISTORIES) for found in findings(folder, noisy(flat)))
    print(f"false alarms in a history without changes: {alarms / HISTORIES:.2f}")
    steps = random.integers(1, RUNS, (HISTORIES, PROBLEMS))
    placed = np.array(
        [
            [
                any(one.kind is Kind.STEP and abs(one.run - at) <= 1 for one in found)
                for found, at in zip(results, its, strict=True)
            ]
            for its in steps
            for results in [findings(folder, noisy(np.where(runs >= its, STEP, 1)))]
        ]
    )
    from_an_end = np.minimum(steps, RUNS - steps)
    for what, chosen in {
        "any run": from_an_end > 0,
        "3 or more from an end": from_an_end > 2,
        "2": from_an_end == 2,
        "1": from_an_end == 1,
    }.items():
        print(f"steps placed within one run, {what}: {placed[chosen].mean():.1%} of {chosen.sum()}")
    for total in (0.05, 0.07, 0.1):
        times = flat * (1 + total * runs / (RUNS - 1))
        drifting = [found for _ in range(5) for found in findings(folder, noisy(times))]
        share = np.mean([[one.kind for one in found] == [Kind.DRIFT] for found in drifting])
        print(f"drifts of {total:.0%} found as drifts: {share:.1%}")


def measure_heavy_tails(folder: Path) -> None:
    """Student's t of three degrees of freedom has a variance of 3."""
    draws = np.random.default_rng(1).standard_t(3, (HISTORIES, RUNS, PROBLEMS))
    alarms = sum(len(found) for one in np.exp(NOISE * draws / np.sqrt(3)) for found in findings(folder, one))
    print(f"false alarms with heavy tails: {alarms / HISTORIES:.1f}")


def measure_a_year(folder: Path) -> None:
    record = json.loads(subprocess.check_output([*MDRIVER, *["conv", "-n", "2", "-F", "1", "--floor", "--json", "-"]]))
    times = np.where(np.arange(365)[:, None] >= random.integers(1, 3650, 1000), STEP, 1.0)
    paths = write_runs(folder, noisy(times), record)
    print(f"a year of 1000 problems: {sum(path.stat().st_size for path in paths) / 1e9:.1f} GB")
    for options in ([], ["--format", "html"]):
        start = time.perf_counter()
        process = subprocess.Popen([*MDRIVER, "history", *paths, *options], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        cost = f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss >> 10} MiB"
        print(f"history {' '.join(options)}: {cost}, exit {os.waitstatus_to_exitcode(status)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure_power(Path(name))
        measure_heavy_tails(Path(name))
        measure_a_year(Path(name))
