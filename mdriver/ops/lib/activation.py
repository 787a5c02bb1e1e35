"""The activations that MIOpen can fuse into other ops."""

import enum
from dataclasses import dataclass


class Kind(enum.IntEnum):
    IDENTITY = 0
    LOGISTIC = 1
    TANH = 2
    RELU = 3
    SOFTPLUS = 4
    ABS = 5
    POWER = 6
    CLIPPED_RELU = 7
    LEAKY_RELU = 8
    ELU = 9
    CLAMP = 10


_PARAMETER_COUNT = {Kind.TANH: 2, Kind.POWER: 3, Kind.CLIPPED_RELU: 1, Kind.LEAKY_RELU: 1, Kind.ELU: 1, Kind.CLAMP: 2}


@dataclass(frozen=True)
class Activation:
    kind: Kind = Kind.IDENTITY
    alpha: float = 0.0
    beta: float = 0.0
    gamma: float = 0.0

    @classmethod
    def of(cls, mode: int, alpha: float, beta: float, gamma: float) -> "Activation":
        """Drops the parameters that this kind does not read, so that equal functions compare equal."""
        kind = Kind(mode)
        return cls(kind, *(alpha, beta, gamma)[: _PARAMETER_COUNT.get(kind, 0)])

    @property
    def parameters(self) -> tuple[float, ...]:
        return (self.alpha, self.beta, self.gamma)[: _PARAMETER_COUNT.get(self.kind, 0)]

    def __bool__(self) -> bool:
        return self.kind != Kind.IDENTITY
