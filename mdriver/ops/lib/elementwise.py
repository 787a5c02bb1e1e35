"""What the problems of elementwise ops share: a formula for each index of one shape."""

import math
from dataclasses import dataclass

from mdriver.core.tensor import Tensor
from mdriver.ops.lib.layer import Layer


@dataclass(frozen=True)
class Elementwise(Layer):
    shape: tuple[int, ...]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        raise NotImplementedError

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def flops(self) -> int:
        return self.count

    @property
    def terms(self) -> int:
        return 1

    def input(self, name: str) -> Tensor:
        return self.reads(name, self.shape)

    def output(self, name: str) -> Tensor:
        return self.writes(name, self.shape)
