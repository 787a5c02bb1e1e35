from ctypes import c_float
from pathlib import Path

from mdriver.kernels.lib.elementwise.solver import Formula, Stream


class ToyStream(Stream):
    source = str(Path(__file__).with_name("toy.hip"))  # in full only because it lies outside the package

    def formula(self, problem):
        if problem.backward:
            return Formula("toy_backward", ["y", "dy", "dx"])
        return Formula("toy_forward", ["x", "y", "z", c_float(problem.shift)])


SOLVERS = (ToyStream(),)
