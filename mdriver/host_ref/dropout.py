"""dropout's data and reference, and the check on the share that a drawn mask keeps."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.solver import Trait
from mdriver.core.tensor import BF16, FP16, FP32
from mdriver.host_ref.lib import philox
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.elementwise import ElementwiseReference, Result, widened
from mdriver.host_ref.lib.reference import ULP, Memory, Share, Window
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.dropout import Dropout

_RMS_LIMITS = {FP32: 1e-6, FP16: 5e-4, BF16: 4e-3}
_FALSE_ALARMS = 1e-9  # the most that an honest generator fails the check on the share


class DropoutReference(ElementwiseReference):
    def __init__(self, problem: Dropout, conditions: Conditions) -> None:
        """Another generator's mask cannot be replayed, so it is taken as it is."""
        super().__init__(problem)
        self._problem, self._our_generator = problem, Trait.OWN_GENERATOR not in conditions.traits
        self._kept: dict[Window, int] = {}
        self.rms_limit = _RMS_LIMITS[problem.dtype]

    def distributions(self) -> Mapping[str, Distribution]:
        p, scale = self._problem.probability, self._problem.scale
        size = min(1, 2**15 / (scale or 1))  # no result overflows fp16
        values = Distribution(size / 4, size, either_sign=True)
        return {"x": values, "dy": values, "mask": Distribution(1 - p, 2 - max(p, 2**-22))}  # bytes drop the fraction

    def prepare(self, memory: Memory, workers: Workers, chain: int) -> None:
        if self._problem.backward and not self._problem.ready_made:  # the mask that forward would have left
            workers.run(lambda window: memory.write("mask", window, self._replayed(window)), self.windows())

    def results(self, memory: Memory, window: Window) -> Iterator[Result]:
        problem, keep = self._problem, memory.read("mask", window) != 0
        if problem.draws:
            self._kept[window] = int(np.count_nonzero(keep))
            keep = self._replayed(window) if self._our_generator else keep
            yield "mask", keep.astype(np.float64), np.zeros(window.shape)
        result = widened(memory, window, problem.source)[0] * keep * problem.scale
        yield problem.result, result, 4 * ULP * np.abs(result)

    def shares(self) -> Sequence[Share]:
        if not self._problem.draws:
            return ()
        p, count, odds = self._problem.probability, self._problem.count, math.log(2 / _FALSE_ALARMS)
        # Bernstein's inequality, which holds for few elements too.
        allowed = odds / 3 + math.sqrt(odds**2 / 9 + 2 * odds * count * p * (1 - p)) if 0 < p < 1 else 0.5
        return [Share("mask", sum(self._kept.values()) / count, 1 - p, allowed / count)]

    def _replayed(self, window: Window) -> Array:
        draws = philox.draws(window.start, window.run, self._problem.seed)
        return np.asarray(draws >= np.uint64(self._problem.threshold)).reshape(window.shape)


REFERENCE = DropoutReference
