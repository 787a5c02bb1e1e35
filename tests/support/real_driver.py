"""What the MIOpenDriver of ROCm 6.4 printed, with its own library and kernels on a simulated device.

Tests replay it. With `--record-driver PATH` they run that driver instead, and keep what it prints.
"""

import json
import shlex
from pathlib import Path

from tests.support import SAMPLES
from tests.support.injections import set_constant, wrap

SAMPLE = SAMPLES / "miopendriver-6.4.json"
_RUN = "mdriver.batch.driver.process.Launcher.run"
_VARIABLES = ("MIOPEN_DRIVER_USE_GPU_REFERENCE", "MIOPEN_DEBUG_FIND_ONLY_SOLVER", "MIOPEN_DEBUG_DISABLE_FIND_DB")


def read_sample():
    return json.loads(SAMPLE.read_text()) if SAMPLE.exists() else {}


def _key(words, environment):
    return " ".join([*(f"{name}={environment[name]}" for name in _VARIABLES if name in environment), shlex.join(words)])


def replay():
    from mdriver.batch.driver.process import Ended

    runs = read_sample()

    def run(launcher, words, environment, timeout_s):
        said = runs[_key(words, environment)]
        return Ended("\n".join(said["out"]), "\n".join(said["err"]), said["death"])

    set_constant(_RUN, run)
    set_constant("mdriver.batch.driver.executor._ask_hip", lambda index, check_cancelled: None)


def record(program):
    @wrap(_RUN)
    def run(original, launcher, words, environment, timeout_s):
        launcher._program = Path(program)
        quiet = {name: text for name, text in environment.items() if name != "LD_DEBUG"}
        ended = original(launcher, words, {**quiet, "MIOPEN_ENABLE_LOGGING_CMD": "1"}, timeout_s)
        said = {"out": ended.out.splitlines(), "err": list(dict.fromkeys(ended.err.splitlines())), "death": ended.death}
        SAMPLE.write_text(json.dumps(dict(sorted({**read_sample(), _key(words, environment): said}.items())), indent=1))
        return ended
