"""The solver for activ, on the elementwise skeleton."""

from ctypes import c_float

from mdriver.kernels.lib.elementwise.solver import Formula, Stream
from mdriver.ops.activ import Activ


class ActivStream(Stream[Activ]):
    source = "activ/activ.hip"

    def formula(self, problem: Activ) -> Formula:
        act, constants = (c_float * 3)(*problem.activation.parameters), {"ACTIVATION": problem.activation.kind.name}
        if problem.backward:
            return Formula("activ_backward", ["x", "dy", "dx", act], constants)
        return Formula("activ_forward", ["x", "y", act], constants)


SOLVERS = (ActivStream(),)
