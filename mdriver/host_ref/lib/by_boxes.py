"""For references whose tensors differ in shape or strides, and are therefore read by logical index."""

from collections.abc import Callable
from typing import Generic

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.solver import P
from mdriver.host_ref.lib.boxes import cut, read_box
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Box, Memory, Reference, window_elements
from mdriver.host_ref.lib.workers import Workers


class BoxReference(Reference, Generic[P]):
    def __init__(self, problem: P, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self.problem = problem

    def window(self, workers: Workers) -> int:
        return window_elements(max(tensor.count for tensor in self._tensors.values()), workers, self.sample)

    def boxes(self, whole: Box, workers: Workers, most: int = 0) -> list[Box]:
        """All of them, for a sum."""
        return list(cut(whole, range(len(whole.ranges)), most or self.window(workers)))

    def for_each_box(self, whole: Box, workers: Workers, visit: Callable[[Box], object], most: int = 0) -> None:
        """Or for a sample."""
        workers.run(visit, self.sample.of(self.boxes(whole, workers, most)))

    def read(self, memory: Memory, box: Box, *names: str) -> list[Array]:
        return [read_box(memory, self._tensors[name], box, np.empty(box.shape)) for name in names]
