"""What `compare` and `report` cost on large result files: python benchmarks/large_results.py [RECORDS]

The records are copies of a verified conv's three, each with its own samples. They differ either in their command or
only in their seed. Every figure is that of one process, whose output is thrown away.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MDRIVER = [sys.executable, "-m", "mdriver"]
CONV = "conv -n 2 -c 4 -H 8 -W 8 -k 4 -y 3 -x 3 --floor --json -"


def write_copies(path: Path, originals: list[str], count: int, by_seed: bool) -> None:
    records = [json.loads(line) for line in originals]
    with path.open("w") as file:
        for number in range(count):
            record = records[number % len(records)]
            samples = [record["time_ms"] * random.gauss(1, 0.01) for _ in record["samples_ms"]]
            own = {"seed": number} if by_seed else {"command": record["command"].replace("-n 2", f"-n {number}")}
            times = {"samples_ms": samples, "time_ms": statistics.median(samples)}
            print(json.dumps({**record, **own, **times, "source": f"log.txt:{number}"}), file=file)


def measure(line: str, folder: str) -> None:
    process = subprocess.Popen([*MDRIVER, *line.split()], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, code = usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status)
    print(f"{line}: {seconds:.1f} s of CPU time, {usage.ru_maxrss >> 10} MiB, exit {code}", flush=True)


def main(count: int) -> None:
    originals = subprocess.check_output([*MDRIVER, *CONV.split()], text=True).splitlines()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("old", "new", "old-seeds", "new-seeds"):
            write_copies(Path(folder, name), originals, count, by_seed="seeds" in name)
        print(f"{count} records, {Path(folder, 'old').stat().st_size / 1e6:.0f} MB in each file", flush=True)
        measure("compare old new", folder)
        measure("compare old-seeds new-seeds", folder)
        for format_name in ("csv", "markdown", "junit", "html"):
            measure(f"report new --format {format_name}", folder)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
