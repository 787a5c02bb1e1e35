from mdriver.host_ref.lib.bounds import ULP
from mdriver.host_ref.lib.data import Distribution
from mdriver.host_ref.lib.elementwise import ElementwiseReference, widened


class ToyReference(ElementwiseReference):
    rms_limit = 1e-6

    def __init__(self, problem, conditions):
        super().__init__(problem, conditions)
        self._problem = problem

    def rms_limit_of(self, output):
        return 3e-3 if output == "z" else self.rms_limit

    def distributions(self):
        return dict.fromkeys(("x", "y", "dy"), Distribution(-2, 2))

    def non_finite_inputs(self):
        return self._named("x", "dy")

    def results(self, memory, window):
        (x,) = widened(memory, window, "x")
        if self._problem.backward:  # from x, so that it is right only if y was produced
            exact = {"dx": x * x * widened(memory, window, "dy")[0]}
        else:
            exact = {"y": x * x, "z": x + self._problem.shift}
        return ((name, values, 4 * ULP * abs(values)) for name, values in exact.items())


REFERENCE = ToyReference
