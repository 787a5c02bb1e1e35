"""GFLOP/s of the convolution's float64 reference on one core: python benchmarks/conv_reference.py [COMMAND...]"""

import contextlib
import sys
import time
import timeit

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mdriver.commands.lib.request import read_request
from mdriver.core.conditions import Conditions, Coverage
from mdriver.host_ref.conv import ConvReference
from mdriver.host_ref.lib.data import Array, numpy_type
from mdriver.host_ref.lib.reference import Window
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.conv import Conv

CHANNELS_LAST = "-I NHWC -f NHWC -O NHWC"
LAYERS = [
    "conv -n 32 -c 64 -H 56 -W 56 -k 64 -p 1 -q 1",
    "convfp16 -n 32 -c 512 -H 7 -W 7 -k 512 -p 1 -q 1",
    "conv -n 16 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2",
    f"convfp16 -n 32 -c 1024 -H 14 -W 14 -k 256 -y 1 -x 1 {CHANNELS_LAST}",
    f"convfp16 -n 64 -c 64 -H 56 -W 56 -k 64 -y 1 -x 1 {CHANNELS_LAST}",
    "conv -n 32 -c 64 -H 56 -W 56 -k 64 -p 1 -q 1 -g 64",
]


class HostMemory:
    def __init__(self, problem: Conv) -> None:
        random = np.random.default_rng(0)
        self._values = {t.name: random.uniform(-1, 1, t.count).astype(numpy_type(t.dtype)) for t in problem.operands}

    def read(self, name: str, window: Window) -> Array:
        values = self._values[name][window.start :]
        return sliding_window_view(values, window.run)[:: window.pitch or 1][: window.shape[0]].copy()


def gflops(problem: Conv) -> float:
    memory = HostMemory(problem)
    with contextlib.closing(Workers(1)) as workers:

        def compute() -> None:
            reference = ConvReference(problem, Conditions(coverage=Coverage.FULL))
            reference.compute(memory, workers, {problem.result.name: problem.terms}, lambda *results: None)

        return problem.flops / 1e9 / min(timeit.repeat(compute, timer=time.process_time, number=1, repeat=20))


if __name__ == "__main__":
    for command in sys.argv[1:] or LAYERS:
        problems = read_request(command.split()).problems
        print(*(f"{problem.pass_name} {gflops(problem):4.1f} " for problem in problems), command, flush=True)
