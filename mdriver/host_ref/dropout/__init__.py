"""dropout's data and reference. mask.py judges a mask that is a matter of chance."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.probe import Probe
from mdriver.core.solver import Trait
from mdriver.core.tensor import BF16, FP16, FP32
from mdriver.host_ref.dropout import mask, philox
from mdriver.host_ref.lib.bounds import ANY, ULP
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.elementwise import ElementwiseReference, Result, widened
from mdriver.host_ref.lib.probe_data import ProbeData, large
from mdriver.host_ref.lib.reference import Memory, Share, Window
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.dropout import Dropout

_RMS_LIMITS = {FP32: 1e-6, FP16: 5e-4, BF16: 4e-3}
_SEEDS = 8  # one mask has too few draws in a short tail
_END = 1 << 17  # elements at each end of a large mask, which are all that is tested


class DropoutReference(ElementwiseReference):
    def __init__(self, problem: Dropout, conditions: Conditions) -> None:
        """Another generator's mask cannot be replayed, so it is taken as it is."""
        super().__init__(problem, conditions)
        self._problem, self._our_generator = problem, Trait.OWN_GENERATOR not in conditions.traits
        self._kept: dict[Window, int] = {}
        self._masks: dict[int, dict[int, Array]] = {}  # of the probe: by their window's start, and then by seed
        self.rms_limit, self.needed_outputs = _RMS_LIMITS[problem.dtype], ["mask"] * problem.draws

    def distributions(self) -> Mapping[str, Distribution]:
        p, scale = self._problem.probability, self._problem.scale
        size = min(1, 2**15 / (scale or 1))  # no result overflows fp16
        values = Distribution(size / 4, size, either_sign=True)
        return {"x": values, "dy": values, "mask": Distribution(1 - p, 2 - max(p, 2**-22))}  # bytes drop the fraction

    def range_data(self) -> Iterator[ProbeData]:
        values = Distribution(0.5, 2, either_sign=True).times(large(self._problem.dtype))
        yield ProbeData(f"values up to {2 * values.scale:g}", {self._problem.source: values})

    def mask_data(self) -> Iterator[ProbeData]:
        problem = self._problem
        for seed in (problem.seed ^ bits for bits in range(_SEEDS) if problem.draws and 0 < problem.probability < 1):
            yield ProbeData(f"{_SEEDS} seeds", problem=dataclasses.replace(problem, seed=seed))

    @property
    def _seed(self) -> int:
        return self.data.problem.seed if isinstance(self.data.problem, Dropout) else self._problem.seed

    def prepare(self, memory: Memory, workers: Workers) -> None:
        """The mask that forward would have left, except where every input is to be new."""
        if self._problem.backward and not self._problem.ready_made and self.probe is not Probe.FRESH_INPUTS:
            workers.run(lambda window: memory.write("mask", window, self._replayed(window)), self.windows(workers))

    def results(self, memory: Memory, window: Window) -> Iterator[Result]:
        problem, keep = self._problem, memory.read("mask", window) != 0
        if problem.draws:
            self._kept[window] = int(np.count_nonzero(keep))
            if self.probe is Probe.MASK and (window.start < _END or window.start + window.run > problem.count - _END):
                self._masks.setdefault(window.start, {})[self._seed] = keep[0]
            keep = self._replayed(window) if self._our_generator else keep
            yield "mask", keep.astype(np.float64), np.zeros(window.shape)
        result = widened(memory, window, problem.source)[0] * keep * problem.scale
        error = (4 * ULP + self.arithmetic(1).narrow_math) * np.abs(result)
        if self.may_meet_non_finite:
            error[~keep & np.isnan(result)] = ANY  # a kernel may select, or multiply by 0
        yield problem.result, result, error

    def shares(self) -> Sequence[Share]:
        problem = self._problem
        if problem.draws and not self.probe:
            return [mask.share_kept(sum(self._kept.values()), problem.count, problem.probability)]
        if self.probe is Probe.MASK and all(len(by_seed) == _SEEDS for by_seed in self._masks.values()):
            runs = {start: np.stack([*by_seed.values()]) for start, by_seed in sorted(self._masks.items())}
            return [mask.least_likely(runs, problem.count, problem.probability)]
        return ()

    def _replayed(self, window: Window) -> Array:
        draws = philox.draws(window.start, window.run, self._seed)
        return np.asarray(draws >= np.uint64(self._problem.threshold)).reshape(window.shape)


REFERENCE = DropoutReference
