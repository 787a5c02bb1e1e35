"""cat's data and reference."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from mdriver.core.plan import Chains
from mdriver.core.tensor import FP16
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import Distribution
from mdriver.host_ref.lib.probe_data import ProbeData, large
from mdriver.host_ref.lib.reference import Box, Expect, Memory
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.cat import Cat


class CatReference(BoxReference[Cat]):
    selects, rms_limit = True, 0.0

    def distributions(self) -> Mapping[str, Distribution]:
        return {x.name: Distribution(-1, 1) for x in self.problem.inputs}

    def range_data(self) -> Iterator[ProbeData]:
        size = large(self.problem.dtype)
        values = Distribution(-2, 2, scale=size)
        yield ProbeData(f"values up to {2 * size:g}", dict.fromkeys(self.distributions(), values))

    def fine_data(self) -> Iterator[ProbeData]:
        if self.problem.dtype == FP16:  # in the other types no check counts errors among the subnormals
            values = Distribution(-1, 1, subnormal_share=0.5)
            yield ProbeData("subnormal values", dict.fromkeys(self.distributions(), values))

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        def check(name: str, start: int, box: Box) -> None:
            expect("y", box.moved(self.problem.axis, start), self.read(memory, box, name)[0], np.zeros(()))

        start = 0
        for x in self.problem.inputs:
            self.for_each_box(Box.whole(x.shape), workers, partial(check, x.name, start))
            start += x.shape[self.problem.axis]


REFERENCE = CatReference
