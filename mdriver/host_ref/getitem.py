"""getitem's data and reference."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.solver import Trait
from mdriver.core.tensor import BF16, FP16, FP32
from mdriver.host_ref.lib.boxes import cut, read_box
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import ZEROS, Array, Distribution, SumLayout
from mdriver.host_ref.lib.planting import plant
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Box, Expect, Memory, Window
from mdriver.host_ref.lib.seams import marked, terms_told_apart
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.getitem.problem import Getitem

_RMS_LIMITS = {FP32: 1.5e-4, FP16: 8.2e-3, BF16: 6.56e-2}  # the original's for 16 bits pass an output of zeros
_SLAB = 32  # windows of dy that are held at once, since a target's rows may lie anywhere


class Sorted(NamedTuple):
    targets: Array  # of the indices that are in range, ascending
    rows: Array  # of dy, in the same order
    out_of_range: Array  # by index tensor and row


class GetitemReference(BoxReference[Getitem]):
    def __init__(self, problem: Getitem, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.rms_limit = _RMS_LIMITS[problem.dtype]
        self._lengths = dict(zip(problem.index_names, problem.indexed_lengths, strict=True))

    def distributions(self) -> Mapping[str, Distribution]:
        """Half of the indices are negative."""
        indices = {name: Distribution(-min(n, 2**23), min(n, 2**23), whole=True) for name, n in self._lengths.items()}
        return {"dy": Distribution(0.25, 1, either_sign=True), **indices}

    def range_data(self) -> Iterator[ProbeData]:
        dtype = self.problem.dtype
        dy = {"dy": Distribution(-2, 2, scale=large(dtype))}
        overflows_under = narrow_overflow(dtype, Allowance.NARROW_SUMS)
        yield ProbeData(f"dy up to {2 * large(dtype):g}", {**dy, **self._one_target}, overflows_under=overflows_under)
        for name, length in self._lengths.items():
            for wrong in (length, -length - 1, -(2**31)):
                yield ProbeData(
                    f"{name} with {wrong}, which is out of range", planted={name: {self.problem.count - 1: wrong}}
                )

    def terms_data(self) -> Iterator[ProbeData]:
        problem, each = self.problem, terms_told_apart(self.problem.dtype)
        outer, inner = (
            math.prod(problem.dy_shape[: problem.axes[0]]),
            math.prod(problem.dy_shape[problem.axes[0] + 1 :]),
        )
        for dy in marked(ZEROS, SumLayout(outer, problem.count, inner, 1), Distribution(1, 2), each):
            what = "one target for all indices, and dy that is zero but at ends and seams"
            yield ProbeData(what, {"dy": dy, **self._one_target}, terms=each)

    @property
    def _one_target(self) -> Mapping[str, Distribution]:
        return dict.fromkeys(self._lengths, Distribution(-1, -1, whole=True))

    def prepare(self, memory: Memory, workers: Workers) -> None:
        if not self.probe:
            self._plant_hard_indices(memory)
        if Trait.SCATTERS_BAD_INDICES in self.conditions.traits:
            dy, axis = self._tensors["dy"], self.problem.axes[0]
            shape = (math.prod(dy.shape[:axis]), dy.strides[axis])
            for row in np.flatnonzero(self._sorted(memory).out_of_range.any(0)):
                memory.write("dy", Window(int(row) * shape[1], shape, dy.count // shape[0]), np.zeros(shape))

    def _plant_hard_indices(self, memory: Memory) -> None:
        """Both spellings of both ends; and in the first tensor, the nearest that are out of range."""
        count = self.problem.count
        for number, (name, length) in enumerate(self._lengths.items()):
            hard = [length - 1, -1, 0, -length, *[length, -length - 1] * (number == 0)]
            plant(memory, self._tensors[name], dict(zip(range(1, count - 1, max(2, count // 6)), hard, strict=False)))

    def _sorted(self, memory: Memory) -> Sorted:
        given = np.stack(self.read(memory, Box.whole((self.problem.count,)), *self._lengths)).astype(int)
        lengths = np.array(self.problem.indexed_lengths)[:, None]
        out_of_range = (given < -lengths) | (given >= lengths)
        rows = np.flatnonzero(~out_of_range.any(0))
        targets = np.ravel_multi_index(tuple(given[:, rows]), self.problem.indexed_lengths, mode="wrap")
        order = np.argsort(targets, kind="stable")
        return Sorted(targets[order], rows[order], out_of_range)

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, indices, window = self.problem, self._sorted(memory), self.window(workers)
        expect("error", Box.whole((len(problem.axes),)), -indices.out_of_range.any(1).astype(float), np.zeros(()))
        repeats = int(np.unique(indices.targets, return_counts=True)[1].max(initial=1))
        arithmetic, first, last = self.arithmetic(min(chains["dx"], repeats)), problem.axes[0], problem.axes[-1]

        def check(box: Box, dy: Array) -> None:
            """`dy` has all its rows for the box, as (outer, rows, inner)."""
            in_view, within = self._in_view(box)
            total, error = np.zeros(box.shape), np.zeros(box.shape)
            if all(in_view.shape):
                corner = [along.start for along in in_view.ranges[first : last + 1]]
                start = int(np.ravel_multi_index(corner, problem.indexed_lengths))
                targets = range(start, start + math.prod(in_view.shape[first : last + 1]))
                sums, squares = _sums_of(dy, indices, targets, window)
                scale = self.sum_scale(sums, squares, repeats)
                total[within] = sums.reshape(in_view.shape)
                error[within] = (
                    arithmetic.unit * scale + arithmetic.narrow_sums(scale, problem.dtype) * (scale > 0)
                ).reshape(in_view.shape)
            expect("dx", box, total, error)

        others = [axis for axis in range(len(problem.shape)) if axis not in problem.axes]
        collapsed = Box.whole([1 if axis in problem.axes else length for axis, length in enumerate(problem.shape)])
        for slab in self.sample.of(self.boxes(collapsed, workers, max(1, _SLAB * window // problem.count))):
            along = self._in_view(slab)[0].ranges
            of_dy = Box((*along[:first], range(problem.count), *along[last + 1 :]))
            dy = np.empty(
                (math.prod(of_dy.shape[:first]), problem.count, math.prod(of_dy.shape[first + 1 :])), np.float32
            )
            if dy.size:
                read_box(memory, self._tensors["dy"], of_dy, dy.reshape(of_dy.shape))
            for axis in problem.axes:
                slab = slab.with_range(axis, range(problem.shape[axis]))
            boxes = cut(slab, [*problem.axes, *others], max(window, math.prod(slab.shape[axis] for axis in others)))
            workers.run(partial(check, dy=dy), self.sample.of(boxes))

    def _in_view(self, box: Box) -> tuple[Box, tuple[slice, ...]]:
        """The part of the view that lies in a box of dx: its indices in the view, and its place in the box."""
        pairs = list(zip(self.problem.view, box.ranges, strict=True))
        ranges = tuple(range(bisect_left(view, own.start), bisect_left(view, own.stop)) for view, own in pairs)
        parts = ((view[along.start : along.stop], own.start) for (view, own), along in zip(pairs, ranges, strict=True))
        return Box(ranges), tuple(slice(part.start - start, part.stop - start, part.step) for part, start in parts)


def _sums_of(dy: Array, indices: Sorted, targets: range, window: int) -> tuple[Array, Array]:
    """For each of these targets, the sum of its rows, and that of their squares."""
    sums = np.zeros((2, dy.shape[0], len(targets), dy.shape[2]))
    begin, end = np.searchsorted(indices.targets, [targets.start, targets.stop])
    for first in range(begin, end, step := max(1, window // dy[:, 0].size)):
        some = slice(first, min(first + step, end))
        own, starts = np.unique(indices.targets[some] - targets.start, return_index=True)
        terms = dy[:, indices.rows[some]].astype(float)
        sums[:, :, own] += np.add.reduceat(np.stack([terms, terms * terms]), starts, axis=2)
    return sums[0], sums[1]


REFERENCE = GetitemReference
