"""kthvalue's data and reference. Where several elements equal the k-th value, the index of any is right."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP16
from mdriver.host_ref.lib.bounds import ANY
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import Distribution
from mdriver.host_ref.lib.probe_data import ProbeData, large, near_ties
from mdriver.host_ref.lib.reference import Box, Expect, Memory, Window, pieces
from mdriver.host_ref.lib.seams import seams
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.kthvalue import Kthvalue

_AT_SEAMS = ProbeData("rows whose k-th value stands alone, at an end or a seam")
_WITH_NANS = "rows with about k numbers, among NaNs of both signs"


class KthvalueReference(BoxReference[Kthvalue]):
    selects = True

    def __init__(self, problem: Kthvalue, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.rms_limit = 10 * problem.dtype.epsilon

    def distributions(self) -> Mapping[str, Distribution]:
        return {"x": Distribution(-10, 10)}

    def range_data(self) -> Iterator[ProbeData]:
        """Whatever k is, its value comes to be of each kind."""
        size = large(FP16) if self.problem.dtype == FP16 else 2.0**120
        for scale in (size, -size):
            yield ProbeData(f"x from {scale:g} to {2 * scale:g}", {"x": Distribution(1, 2, scale=scale)})
        nan_share = 1 - (self.problem.k - 0.5) / self.problem.terms
        yield ProbeData(_WITH_NANS, {"x": Distribution(-10, 10, nan_share=nan_share)})

    def terms_data(self) -> Iterator[ProbeData]:
        yield _AT_SEAMS
        yield ProbeData(
            "ties, and zeros of both signs", {"x": Distribution(1, 3, either_sign=True, whole=True, zero_share=0.3)}
        )

    def fine_data(self) -> Iterator[ProbeData]:
        yield ProbeData("near ties", {"x": near_ties(self.problem.dtype, levels=min(self.problem.terms, 64))})

    def prepare(self, memory: Memory, workers: Workers) -> None:
        def negate_every_third(window: Window) -> None:
            """The generator's NaNs are positive in 16 bits."""
            x = memory.read("x", window)
            x.view(f"u{x.itemsize}")[:, ::3] ^= 1 << (8 * x.itemsize - 1)
            memory.write("x", window, x)

        if self.data.what == _WITH_NANS:
            workers.run(negate_every_third, pieces(self._tensors["x"].extent))
        elif self.data is _AT_SEAMS:
            self._write_rows(memory, workers)

    def _write_rows(self, memory: Memory, workers: Workers) -> None:
        """The k - 1 elements before the chosen one are less, and the others greater. So no lost one of those hides."""
        x, length, k = self._tensors["x"], self.problem.terms, self.problem.k
        stride, chosen = x.strides[self.problem.axis], np.array(seams(length))

        def write(window: Window) -> None:
            outer, inner = np.divmod(np.arange(window.start, window.start + window.run), stride)
            outer, position = np.divmod(outer, length)
            ahead = (chosen[(outer * stride + inner) % len(chosen)] - position) % length
            memory.write("x", window, np.where(ahead == 0, 1, np.where(ahead < k, -1, 2)))

        workers.run(write, pieces(x.extent))

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, axis, length = self.problem, self.problem.axis, self.problem.terms
        removes_axis = not problem.keeps_axis and len(problem.shape) > 1

        def check(box: Box) -> None:
            rows = Box((*box.ranges[:axis], range(length), *box.ranges[axis + (not removes_axis) :]))
            x = np.empty((math.prod(box.shape), length), np.float32)
            read_box(
                memory, self._tensors["x"], rows, np.moveaxis(x.reshape(*np.delete(rows.shape, axis), length), -1, axis)
            )
            value = np.partition(x, problem.k - 1)[:, [problem.k - 1]]  # a NaN counts as the greatest
            equal = (x == value) | (np.isnan(x) & np.isnan(value))
            given = np.clip(self.read(memory, box, "indices")[0].ravel(), 0, length - 1).astype(int)
            index = np.where(equal[np.arange(len(x)), given], given, equal.argmax(1))
            error = np.where(self.allows(Allowance.LOOSE_NAN) and np.isnan(x).any(1), ANY, np.zeros(len(x)))
            for name, exact in (("y", value), ("indices", index)):
                expect(name, box, exact.astype(float).reshape(box.shape), error.reshape(box.shape))

        self.for_each_box(Box.whole(self._tensors["y"].shape), workers, check, max(1, self.window(workers) // length))


REFERENCE = KthvalueReference
