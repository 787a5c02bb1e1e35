"""What threads gain in verification: python benchmarks/verification_threads.py [OPTIONS FOR EACH COMMAND...]

The first check is timed on one thread and on all, and then the probes on all. Times are summed over a command's passes.
The commands are sized for a GPU.
"""

import sys

import mdriver
from mdriver.base.machine import usable_cores

COMMANDS = [
    "bnormfp16 -n 128 -c 64 -H 112 -W 112 -m 1 -F 0 -b 1 -s 1",
    "t5layernormbfp16 --input 16384x4096",
    "convfp16 -n 1 -c 256 --in_d 19 -H 146 -W 258 -k 256 --fil_d 3 --spatial_dim 3 -F 1",
]


def verifying_s(command: str, threads: int, probes: str) -> float:
    records = mdriver.run([*command.split(), "-i", "1", "--threads", str(threads), "--probes", probes, *sys.argv[1:]])
    for record in records:
        if record["status"] != "passed":
            sys.exit(f"{command}: {record['status']}: {record['message']}")
    return sum(record["host"]["verifying_ms"] for record in records) / 1e3


if __name__ == "__main__":
    cores = usable_cores()
    print(f"1 thread  {cores:3} threads   gain  with probes")
    for command in COMMANDS:
        alone, together = verifying_s(command, 1, "none"), verifying_s(command, cores, "none")
        probed = verifying_s(command, cores, "all")
        print(f"{alone:6.2f} s  {together:9.2f} s  {alone / together:5.1f}  {probed:9.2f} s  {command}", flush=True)
