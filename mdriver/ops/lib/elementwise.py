"""What the problems of activ, tensorop and dropout share: all their tensors have one shape."""

import math
from dataclasses import dataclass

from mdriver.core.tensor import Role, Tensor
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
        return Tensor(name, Role.INPUT, self.dtype, self.shape)

    def output(self, name: str) -> Tensor:
        return Tensor(name, Role.OUTPUT, self.dtype, self.shape)
