"""tensorop's data and reference."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.bounds import ULP, shrinking
from mdriver.host_ref.lib.data import Distribution
from mdriver.host_ref.lib.elementwise import ElementwiseReference, Result, widened
from mdriver.host_ref.lib.probe_data import ZERO_FACTORS, ProbeData, large, narrow_overflow, near_ties
from mdriver.host_ref.lib.reference import Memory, Window
from mdriver.ops.tensorop import Operation, TensorOp

_FUNCTIONS = {
    Operation.ADD: np.add,
    Operation.MULTIPLY: np.multiply,
    Operation.MINIMUM: np.minimum,
    Operation.MAXIMUM: np.maximum,
}


class TensorOpReference(ElementwiseReference):
    scalar_flags = ("-v", "-A", "-B", "-G")

    def __init__(self, problem: TensorOp, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem = problem
        self.rms_limit = 2 * problem.dtype.epsilon
        self.zero_share = ZERO_FACTORS * (problem.operation is Operation.MULTIPLY)

    def distributions(self) -> Mapping[str, Distribution]:
        """A huge factor, such as a mask's, gets smaller values, so that the results stay within fp32."""
        return {name: Distribution(-2, 2, scale=shrinking(2 * factor)) for name, factor in self._factors.items()}

    @property
    def _factors(self) -> Mapping[str, float]:
        problem = self._problem
        return {"old_a": problem.value, "a": problem.alpha1, "b": problem.alpha2, "old_c": problem.beta}

    def range_data(self) -> Iterator[ProbeData]:
        problem, factor = self._problem, large(self._problem.dtype)
        if problem.operation is not Operation.FILL:
            inputs = {name: usual.times(factor) for name, usual in self.distributions().items()}
            in_steps = not problem.operation.unary and (problem.alpha1, problem.alpha2, problem.beta) != (1, 1, 0)
            overflows_under = narrow_overflow(problem.dtype) * in_steps
            yield ProbeData(f"values up to {2 * factor:g}", inputs, overflows_under=overflows_under)

    def fine_data(self) -> Iterator[ProbeData]:
        if self._problem.operation in (Operation.MINIMUM, Operation.MAXIMUM):
            yield ProbeData("near ties", dict.fromkeys("ab", near_ties(self._problem.dtype, levels=64)))

    def non_finite_inputs(self) -> Sequence[Tensor]:
        """A factor of 0 may mean that its tensor is not read."""
        return [tensor for tensor in super().non_finite_inputs() if self._factors[tensor.name]]

    def results(self, memory: Memory, window: Window) -> Iterator[Result]:
        problem, narrow_math = self._problem, self.arithmetic(1).narrow_math
        if problem.operation is Operation.FILL:
            yield "a", np.full(window.shape, problem.value), np.zeros(window.shape)
            return
        if problem.operation is Operation.SCALE:
            scaled = problem.value * widened(memory, window, "old_a")[0]
            yield "a", scaled, (ULP + narrow_math) * np.abs(scaled)
            return
        a, b = widened(memory, window, "a", "b")
        a, b = problem.alpha1 * a, problem.alpha2 * b
        result = _FUNCTIONS[problem.operation](a, b)
        size = np.abs(a) + np.abs(b) if problem.operation is Operation.ADD else np.abs(result)
        kept = problem.beta * widened(memory, window, "old_c")[0] if problem.beta else 0.0
        for term in (a, b, result, kept):
            self.hazards.overflow("a term of c", term)
        if problem.operation is Operation.MULTIPLY:
            self.hazards.underflow("alpha1 a", a)
            self.hazards.underflow("alpha2 b", b)
        yield "c", result + kept, (4 * ULP + narrow_math) * (size + np.abs(kept))


REFERENCE = TensorOpReference
