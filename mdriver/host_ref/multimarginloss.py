"""multimarginloss's data and reference."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP16, Tensor
from mdriver.host_ref.lib.bounds import ULP, one_sign_drift
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import ZEROS, Array, Distribution
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Box, Expect, Memory
from mdriver.host_ref.lib.seams import MOST_CALLS, SPARSE, in_calls, seams
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.multimarginloss import MultiMarginLoss


class MultiMarginLossReference(BoxReference[MultiMarginLoss]):
    regroups = True
    scalar_flags = ("-m",)

    def __init__(self, problem: MultiMarginLoss, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.rms_limit = 10 * problem.dtype.epsilon

    @property
    def _reach(self) -> float:
        """Of the scores, so that some terms count and others do not."""
        return min(max(1.0, abs(self.problem.margin)), 2.0**13)

    def distributions(self) -> Mapping[str, Distribution]:
        """The weights have one sign, or a sum of losses would cancel. They shrink where it would overflow fp16."""
        problem = self.problem
        largest = (2 * self._reach) ** problem.p * (problem.samples if problem.reduction == "sum" else 1)
        w = Distribution(0.25, 1.25, scale=max(2.0**-12, min(1, 2**14 / largest)) if problem.dtype == FP16 else 1)
        t = Distribution(0, min(problem.classes, 2**24), whole=True)
        return {"x": Distribution(-1, 1, scale=self._reach), "t": t, "w": w}

    def range_data(self) -> Iterator[ProbeData]:
        dtype = self.problem.dtype
        inputs = {"x": Distribution(-2, 2, scale=large(dtype)), "w": Distribution(0.25, 4)}
        yield ProbeData(f"x up to {2 * large(dtype):g}", inputs, overflows_under=narrow_overflow(dtype))
        yield ProbeData("negative weights", {"w": self.distributions()["w"].times(-1)})

    def terms_data(self) -> Iterator[ProbeData]:
        """Only a few rows have a target whose weight is not 0. It leads all classes but those at ends and seams."""
        problem, reach = self.problem, self._reach
        target = problem.classes // 2
        columns = [column for column in seams(problem.classes) if column != target]
        rows = seams(problem.samples) if problem.sums else range(problem.samples)[:-5:-1]
        places = [*zip(itertools.cycle(rows), columns), *zip(rows, itertools.cycle(columns))]
        inputs = {"x": Distribution(-2, -2, scale=reach), "t": Distribution(0, 0, whole=True), "w": ZEROS}
        for own in in_calls(places, 2 * MOST_CALLS):
            x = {
                row * problem.classes + at: (at != target) * 2 * reach for row, column in own for at in (column, target)
            }
            weight = min(1 / problem.factor / (4 * reach) ** problem.p, 2.0**10)
            planted = {"x": x, "t": {row: float(target) for row, _ in own}, "w": {target: max(weight, 2.0**-12)}}
            yield ProbeData("scores that count only at ends and seams", inputs, planted, terms=SPARSE)

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("x", "w")

    def check_loaded(self, memory: Memory, workers: Workers) -> None:
        (t,), classes = self.read(memory, Box.whole((self.problem.samples,)), "t"), self.problem.classes
        if len(wrong := t[(t < 0) | (t >= classes)]):
            raise UsageError(f"t holds {wrong[0]:.0f}, and a target is from 0 to {classes - 1}")

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, arithmetic = self.problem, self.arithmetic(chains["y"], one_sign_drift(chains["y"]))
        (weights,) = self.read(memory, Box.whole((problem.classes,)), "w")

        def losses(rows: Box) -> Array:
            """And their errors, as a second row."""
            (x,), (t,) = (
                self.read(memory, rows.with_range(1, range(problem.classes)), "x"),
                self.read(memory, rows, "t"),
            )
            at_target = np.arange(len(t)), np.clip(t, 0, problem.classes - 1).astype(int)
            score = x[at_target][:, None]
            noise = (2 * ULP + arithmetic.narrow_math) * (abs(problem.margin) + np.abs(score) + np.abs(x))
            lead = problem.margin - score + x
            terms, most = (
                np.maximum(lead, 0) ** problem.p,
                np.maximum(lead + np.nan_to_num(noise, posinf=0), 0) ** problem.p,
            )
            terms[at_target] = most[at_target] = 0
            self.hazards.overflow("a row's sum", total := terms.sum(1))
            weight = problem.factor * weights[at_target[1]]
            return np.stack([weight * total, np.abs(weight) * (most.sum(1) - total + arithmetic.unit * total)])

        def check(box: Box, loss: Array, error: Array) -> None:
            expect("y", box, loss, error + arithmetic.narrow_sums(np.abs(loss), problem.dtype) + arithmetic.underflow)

        whole, most = Box.whole((problem.samples,)), max(1, self.window(workers) // problem.classes)
        if problem.sums:
            parts = workers.map(lambda rows: losses(rows).sum(1, keepdims=True), self.boxes(whole, workers, most))
            check(Box.whole((1,)), *np.sum(list(parts), 0))
        else:
            self.for_each_box(whole, workers, lambda rows: check(rows, *losses(rows)), most)


REFERENCE = MultiMarginLossReference
