"""The solver for adam and transformersadamw, on the elementwise skeleton."""

from ctypes import c_float

from mdriver.core.solver import buffers_or_null
from mdriver.kernels.lib.elementwise.solver import Formula, Stream
from mdriver.ops.lib.optimiser import Optimiser


class AdamStream(Stream[Optimiser]):
    source = "adam/adam.hip"

    def formula(self, problem: Optimiser) -> Formula:
        buffers = buffers_or_null(problem, ["dw", "scale", "found_inf", "w", "m", "v", "vmax"])
        update = (c_float * 7)(*problem.update, problem.beta1, problem.beta2)
        switches = {"AMP": problem.amp, "AMSGRAD": problem.amsgrad, "PENALISES": bool(problem.update.penalty)}
        return Formula("adam", [*buffers, update], {"GRADIENT_T": problem.tensors[0].dtype.name, **switches})


SOLVERS = (AdamStream(),)
