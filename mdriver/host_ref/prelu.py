"""prelu's data and reference."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP16, Tensor
from mdriver.host_ref.lib import seams
from mdriver.host_ref.lib.bounds import ANY, ULP, USUAL_RMS_LIMITS, WORST_DRIFT
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import Array, Distribution, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Box, Expect, Memory
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.prelu import Prelu


class PreluReference(BoxReference[Prelu]):
    def __init__(self, problem: Prelu, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.rms_limit = USUAL_RMS_LIMITS[problem.dtype]

    def distributions(self) -> Mapping[str, Distribution]:
        """No slope is near 0 or 1. dy shrinks where dw would overflow fp16."""
        shrink = min(1, 2**13 / self.problem.terms**0.5)
        x, w = Distribution(-2, 2, zero_share=1 / 61), Distribution(0.1, 0.75, either_sign=True)
        return {"x": x, "w": w, "dy": Distribution(0.25, 1, either_sign=True, scale=shrink)}

    def range_data(self) -> Iterator[ProbeData]:
        dtype, values = self.problem.dtype, Distribution(-2, 2, scale=large(self.problem.dtype))
        inputs = {"x": values, "dy": values, "w": Distribution(0.1, 4, either_sign=True)}
        yield ProbeData(f"values up to {2 * large(dtype):g}", inputs, overflows_under=narrow_overflow(dtype))

    def fine_data(self) -> Iterator[ProbeData]:
        if self.problem.dtype != FP16:
            yield ProbeData("x too near zero for fp16", {"x": Distribution(-1, 1, scale=2.0**-40)})

    def terms_data(self) -> Iterator[ProbeData]:
        problem, each = self.problem, seams.terms_told_apart(self.problem.dtype)
        if problem.backward:
            x, dy = self._tensors["x"], Distribution(0.5, 1)
            layout = SumLayout.keeping(x, 1) if problem.slopes > 1 else SumLayout.whole(x, 1)
            for marked in seams.marked(Distribution(1, 2), layout, Distribution(-2, -1), each):
                yield ProbeData(
                    "x that is negative only at ends and seams", {"x": marked, "dy": dy}, terms=each, drift=WORST_DRIFT
                )

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("dy", "x", "w")

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, whole, unit = self.problem, Box.whole(self.problem.shape), ULP + self.arithmetic(1).narrow_math
        (slopes,) = self.read(memory, Box.whole((problem.slopes,)), "w")
        loose_nan = self.allows(Allowance.LOOSE_NAN)  # a kernel may then multiply by zero in place of selecting

        def channels(box: Box) -> range:
            return box.ranges[1] if problem.slopes > 1 else range(1)

        def leaked(box: Box, x: Array, values: Array) -> Array:
            own = slopes[channels(box).start : channels(box).stop].reshape(-1, *[1] * (len(box.ranges) - 2))
            return np.where(x > 0, values + 0 * own if loose_nan else values, own * values)

        def forward(box: Box) -> None:
            (x,) = self.read(memory, box, "x")
            expect("y", box, y := leaked(box, x, x), unit * np.abs(y))

        def backward(box: Box) -> tuple[range, Array]:
            """Returns the sums of dw's terms, and of their squares."""
            x, dy = self.read(memory, box, "x", "dy")
            expect("dx", box, dx := leaked(box, x, dy), np.where(np.isnan(x), ANY, unit * np.abs(dx)))
            terms = np.where(x > 0, 0 * dy if loose_nan else 0, x * dy).reshape(
                box.shape[0] if problem.slopes > 1 else 1, len(channels(box)), -1
            )
            return channels(box), np.stack([np.einsum("oci->c", terms), np.einsum("oci,oci->c", terms, terms)])

        if not problem.backward:
            self.for_each_box(whole, workers, forward)
            return
        arithmetic, step = self.arithmetic(chains["dw"]), max(1, self.window(workers) // problem.inner)
        for first in self.sample.of(range(0, problem.slopes, step)):
            band = range(first, min(first + step, problem.slopes))
            sums = np.zeros((2, len(band)))
            for own, part in workers.map(
                backward, self.boxes(whole.with_range(1, band) if problem.slopes > 1 else whole, workers)
            ):
                sums[:, own.start - first : own.stop - first] += part
            scale = self.sum_scale(sums[0], sums[1], problem.terms)
            error = arithmetic.unit * scale + arithmetic.narrow_sums(scale, problem.dtype)
            expect("dw", Box((band,)), sums[0], error)


REFERENCE = PreluReference
