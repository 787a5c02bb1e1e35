"""glu's data and reference."""

from collections.abc import Iterator, Mapping

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.host_ref.lib import activation
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import Distribution
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Box, Expect, Memory
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.glu import Glu
from mdriver.ops.lib.activation import Activation, Kind

_SIGMOID = Activation(Kind.LOGISTIC)
_SIZES = (1, 1, 2, 4, 1, 1 / 16, 50)  # at the last a careless exp overflows


class GluReference(BoxReference[Glu]):
    regroups = True

    def __init__(self, problem: Glu, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.rms_limit = 10 * problem.dtype.epsilon

    def distributions(self) -> Mapping[str, Distribution]:
        return {"x": Distribution(-2, 2, channels=7, ladder=_SIZES), "dy": Distribution(0.25, 1, either_sign=True)}

    def range_data(self) -> Iterator[ProbeData]:
        dtype = self.problem.dtype
        x = Distribution(-2, 2, channels=5, ladder=(1, large(dtype), 1, 32, large(dtype)))
        inputs = {"x": x, "dy": Distribution(-2, 2, channels=3, ladder=(1, 1, large(dtype)))}
        yield ProbeData(f"values up to {2 * large(dtype):g}", inputs, overflows_under=narrow_overflow(dtype))

    def fine_data(self) -> Iterator[ProbeData]:
        if not self.problem.backward:
            yield ProbeData("gates that are nearly shut", {"x": Distribution(-15, -5)})

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, accuracy, underflow = self.problem, activation.Accuracy.in_(self), self.arithmetic(1).underflow

        def check(box: Box) -> None:
            of_b = box.moved(problem.axis, problem.shape[problem.axis])
            (a,), (b,) = self.read(memory, box, "x"), self.read(memory, of_b, "x")
            gate, gate_error = activation.value_and_error(_SIGMOID, b, np.zeros_like(b), accuracy)
            if not problem.backward:
                expect("y", box, a * gate, np.abs(a) * (gate_error + underflow))
                return
            (dy,) = self.read(memory, box, "dy")
            slope, slope_error = activation.slope_and_error(_SIGMOID, b, np.zeros_like(b), accuracy)
            expect("dx", box, dy * gate, np.abs(dy) * gate_error)
            expect("dx", of_b, dy * a * slope, np.abs(dy * a) * slope_error)

        self.for_each_box(Box.whole(problem.shape), workers, check)


REFERENCE = GluReference
