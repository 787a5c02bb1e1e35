"""MB/s of `mdriver extract` on 200 MB logs, start-up included: python benchmarks/extract.py"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZE = 200_000_000
OTHER = (
    "[rank{0}]: step {1} loss={2:.4f} lr=0.001 throughput=1234.5 img/s data_time=0.0123 batch_time=0.4567\n",
    "MIOpen(HIP): Info2 [FindRecordUnsafe] Looking for key 64-56-56-3x3-64-56-56-{1}-1x1-1x1-1x1-0-NCHW-FP16-F\n",
    "2026-01-31 12:00:{0:02},{1} INFO saving checkpoint, validation accuracy {2:.4f}\n",
)
COMMAND = (
    "MIOpen(HIP){2:8.3f}: Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 64 -c {0}4 -H 56 -W 56 -k 64 "
    "-y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1\n"
)


def write_log(path: Path, share: float) -> None:
    draw = random.Random(0)
    forms = (COMMAND if draw.random() < share else draw.choice(OTHER) for _ in range(100_000))
    piece = "".join(form.format(draw.randrange(1, 60), at, 999 * draw.random()) for at, form in enumerate(forms))
    with path.open("w") as file:
        file.writelines([piece] * (SIZE // len(piece)))


def seconds(path: Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "mdriver", "extract", path], capture_output=True, check=False)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for share in (0, 0.01, 0.1, 1):
            write_log(log := Path(folder, "log"), share)
            rate = log.stat().st_size / 1e6 / min(seconds(log) for _ in range(5))
            print(f"{share:4.0%} of the lines are commands: {rate:.0f} MB/s", flush=True)
