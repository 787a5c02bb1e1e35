"""What the references of activ, tensorop and dropout share."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Expect, Memory, Reference, Window, window_elements
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.lib.elementwise import Elementwise

Result = tuple[str, Array, Array]  # an output's name, its exact values, and how far fp32 arithmetic may stray from them


class ElementwiseReference(Reference):
    def __init__(self, problem: Elementwise, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._count = problem.count

    def windows(self, workers: Workers) -> Iterator[Window]:
        size = window_elements(self._count, workers, self.sample)
        starts = self.sample.of(range(0, self._count, size))
        return (Window(start, (1, min(size, self._count - start))) for start in starts)

    @abstractmethod
    def results(self, memory: Memory, window: Window) -> Iterator[Result]: ...

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        def visit(window: Window) -> None:
            for name, exact, error in self.results(memory, window):
                expect(name, window, exact, error)

        workers.run(visit, self.windows(workers))


def widened(memory: Memory, window: Window, *names: str) -> list[Array]:
    return [convert(memory.read(name, window), np.empty(window.shape)) for name in names]
