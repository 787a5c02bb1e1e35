"""Which parts of a large problem a probe checks."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from mdriver.core.problem import Problem

Part = TypeVar("Part")

_LARGEST_IN_FULL, _SAMPLED = 1 << 21, 1 << 18  # in elements' worth of work
_FLOPS_PER_ELEMENT = 256  # BLAS does so many in the time that one element takes to read and compare


@dataclass(frozen=True)
class Sample:
    share: float = 1.0
    seed: int = 0

    @classmethod
    def for_probes(cls, problem: Problem, seed: int) -> "Sample":
        work = work_of(problem)
        return cls(1.0 if work <= _LARGEST_IN_FULL else _SAMPLED / work, seed)

    @property
    def partial(self) -> bool:
        return self.share < 1

    def of(self, parts: Iterable[Part]) -> list[Part]:
        """The first, the last, and others at random. Equally many parts give the same choice."""
        every = list(parts)
        if (count := max(2, math.ceil(self.share * len(every)))) >= len(every):
            return every
        between = random.Random(self.seed).sample(range(1, len(every) - 1), count - 2)
        return [every[number] for number in (0, *sorted(between), -1)]


IN_FULL = Sample()


def work_of(problem: Problem) -> int:
    """Of checking it in full."""
    return sum(tensor.count for tensor in problem.tensors) + problem.flops // _FLOPS_PER_ELEMENT
