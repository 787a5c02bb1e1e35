"""tensorop's data and reference."""

from collections.abc import Iterator, Mapping

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.host_ref.lib.data import Distribution
from mdriver.host_ref.lib.elementwise import ElementwiseReference, Result, widened
from mdriver.host_ref.lib.reference import ULP, Memory, Window
from mdriver.ops.tensorop import Operation, TensorOp

_FUNCTIONS = {
    Operation.ADD: np.add,
    Operation.MULTIPLY: np.multiply,
    Operation.MINIMUM: np.minimum,
    Operation.MAXIMUM: np.maximum,
}


class TensorOpReference(ElementwiseReference):
    def __init__(self, problem: TensorOp, conditions: Conditions) -> None:
        super().__init__(problem)
        self._problem = problem
        self.rms_limit = 2 * problem.dtype.epsilon

    def distributions(self) -> Mapping[str, Distribution]:
        return dict.fromkeys(("a", "b", "old_a", "old_c"), Distribution(-2, 2))

    def results(self, memory: Memory, window: Window) -> Iterator[Result]:
        problem = self._problem
        if problem.operation.unary:
            (old,) = (
                widened(memory, window, "old_a") if problem.operation is Operation.SCALE else [np.ones(window.shape)]
            )
            yield "a", problem.value * old, ULP * np.abs(problem.value * old)
            return
        a, b = widened(memory, window, "a", "b")
        a, b = problem.alpha1 * a, problem.alpha2 * b
        result = _FUNCTIONS[problem.operation](a, b)
        size = np.abs(a) + np.abs(b) if problem.operation is Operation.ADD else np.abs(result)
        kept = problem.beta * widened(memory, window, "old_c")[0] if problem.beta else 0.0
        yield "c", result + kept, 4 * ULP * (size + np.abs(kept))


REFERENCE = TensorOpReference
