"""rope's data and reference."""

from collections.abc import Iterator, Mapping

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.host_ref.lib.bounds import ULP, USUAL_RMS_LIMITS
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.probe_data import ZERO_FACTORS, ProbeData, large
from mdriver.host_ref.lib.reference import Box, Expect, Memory
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.rope import Rope


def _partners(values: Array) -> Array:
    return values.reshape(-1, 2)[:, ::-1].reshape(values.shape)


class RopeReference(BoxReference[Rope]):
    zero_share = ZERO_FACTORS

    def __init__(self, problem: Rope, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.rms_limit = USUAL_RMS_LIMITS[problem.dtype]

    def distributions(self) -> Mapping[str, Distribution]:
        """No true cosines and sines: those are equal within a pair, which would hide a kernel that mixes them up."""
        return dict.fromkeys((self.problem.operand, "cos", "sin"), Distribution(-1, 1))

    def range_data(self) -> Iterator[ProbeData]:
        size = large(self.problem.dtype)
        yield ProbeData(f"values up to {2 * size:g}", {self.problem.operand: Distribution(-2, 2, scale=size)})

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, arithmetic = self.problem, self.arithmetic(1)

        def check(box: Box) -> None:
            (x,), (cos, sin) = (
                self.read(memory, box, problem.operand),
                self.read(memory, Box(box.ranges[1:]), "cos", "sin"),
            )
            signs = np.tile([-1, 1], box.shape[-1] // 2)
            own, crossed = x * cos, -signs * _partners(x * sin) if problem.backward else signs * _partners(x) * sin
            error = (2 * ULP + arithmetic.narrow_math) * (np.abs(own) + np.abs(crossed)) + arithmetic.underflow
            expect(problem.result, box, own + crossed, error)

        self.for_each_box(Box.whole(problem.shape), workers, check, most=self.window(workers) // 2 * 2)


REFERENCE = RopeReference
