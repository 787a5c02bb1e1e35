"""softmarginloss's data and reference."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP16, Tensor
from mdriver.host_ref.lib import activation
from mdriver.host_ref.lib.bounds import one_sign_drift
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import Array, Distribution, Rare
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Box, Expect, Memory
from mdriver.host_ref.lib.seams import SPARSE, in_calls, seams
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.lib.activation import Activation, Kind
from mdriver.ops.softmarginloss import SoftMarginLoss

_SOFTPLUS = Activation(Kind.SOFTPLUS)
_LARGEST_FP16_SUM = 2**13


class SoftMarginLossReference(BoxReference[SoftMarginLoss]):
    regroups = True

    def __init__(self, problem: SoftMarginLoss, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.rms_limit = 10 * problem.dtype.epsilon

    def distributions(self) -> Mapping[str, Distribution]:
        problem = self.problem
        x, t = Distribution(-2, 2, channels=3, ladder=(1, 2, 0.25)), Distribution(1, 1, either_sign=True)
        if (
            problem.dtype == FP16
            and problem.sums
            and (excess := problem.count * problem.factor / _LARGEST_FP16_SUM) > 1
        ):
            lead = math.log(excess) + 1  # most scores are right by so much that the sum fits
            x, t = Distribution(lead - 1, lead + 1), Distribution(1, 1, rare=Rare(1 / excess / (lead + 2), -1, -1))
        # As in loss scaling, dy makes up for a mean's factor.
        dy = Distribution(0.25, 1, either_sign=True, scale=min(1 / problem.factor, 2**15))
        return {"x": x, "t": t, "dy": dy}

    def range_data(self) -> Iterator[ProbeData]:
        dtype, t = self.problem.dtype, Distribution(1, 1, either_sign=True)
        for size, overflows in ((40, ()), (large(dtype), (Allowance.OVERFLOWING_EXP,))):
            inputs = {"x": Distribution(-2, 2, scale=size), "t": t, "dy": Distribution(-2, 2, scale=large(dtype))}
            yield ProbeData(f"x up to {2 * size:g}", inputs, overflows_under=(*overflows, *narrow_overflow(dtype)))

    def terms_data(self) -> Iterator[ProbeData]:
        inputs = {"x": Distribution(80, 80), "t": Distribution(1, 1)}
        for own in in_calls(seams(self.problem.count) * self.problem.sums):
            wrong = {"x": dict.fromkeys(own, 8.0), "t": dict.fromkeys(own, -1.0)}
            yield ProbeData("scores that are wrong only at ends and seams", inputs, wrong, terms=SPARSE)

    def fine_data(self) -> Iterator[ProbeData]:
        if not (self.problem.backward or self.problem.sums):
            yield ProbeData("losses near zero", {"x": Distribution(5, 15), "t": Distribution(1, 1)})

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("dy", "x")

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, whole, accuracy = self.problem, Box.whole(self.problem.shape), activation.Accuracy.in_(self)

        def losses(box: Box) -> tuple[Array, Array]:
            x, t = self.read(memory, box, "x", "t")
            loss, error = activation.value_and_error(_SOFTPLUS, -t * x, np.zeros_like(x), accuracy)
            return loss, np.minimum(error, 2 * loss + self.arithmetic(1).underflow)  # adding 1 loses at most all of it

        def gradient(box: Box) -> None:
            x, t, dy = self.read(memory, box, "x", "t", "dy")
            slope, error = activation.slope_and_error(_SOFTPLUS, -t * x, np.zeros_like(x), accuracy)
            error = np.abs(dy) * (problem.factor * error + 2 * self.arithmetic(1).underflow)
            expect("dx", box, -t * slope * dy * problem.factor, error)

        if problem.backward:
            self.for_each_box(whole, workers, gradient)
        elif not problem.sums:
            self.for_each_box(whole, workers, lambda box: expect("y", box, *losses(box)))
        else:
            parts = workers.map(lambda box: np.sum(np.reshape(losses(box), (2, -1)), 1), self.boxes(whole, workers))
            total, error = problem.factor * np.sum(list(parts), 0)[:, None]
            arithmetic = self.arithmetic(chains["y"], one_sign_drift(chains["y"]))
            expect(
                "y",
                Box.whole((1,)),
                total,
                error + arithmetic.unit * total + arithmetic.narrow_sums(total, problem.dtype),
            )


REFERENCE = SoftMarginLossReference
