"""The fused activations as PyTorch calls."""

from collections.abc import Callable
from typing import Any

from mdriver.ops.lib.activation import Activation, Kind

# These give the same value and slope whether their argument is rounded to 16 bits before or after.
EXACT_IN_16_BITS = (Kind.IDENTITY, Kind.RELU, Kind.ABS)


def activate(torch: Any, act: Activation, v: Any) -> Any:
    a, b, functional = act.alpha, act.beta, torch.nn.functional

    def power() -> Any:
        base = a + b * v
        return torch.where(base <= 0, 0, torch.where(base <= 0, 1, base) ** act.gamma)

    formulas: dict[Kind, Callable[[], Any]] = {
        Kind.IDENTITY: lambda: v,
        Kind.LOGISTIC: lambda: torch.sigmoid(v),
        Kind.TANH: lambda: b * torch.tanh(a * v),
        Kind.RELU: lambda: torch.relu(v),
        Kind.SOFTPLUS: lambda: functional.softplus(v),
        Kind.ABS: lambda: torch.abs(v),
        Kind.POWER: power,
        Kind.CLIPPED_RELU: lambda: torch.clamp(v, min(0, a), a),
        Kind.LEAKY_RELU: lambda: functional.leaky_relu(v, a),
        Kind.ELU: lambda: functional.elu(v, a),
        Kind.CLAMP: lambda: torch.clamp(v, a, max(a, b)),
    }
    return formulas[act.kind]()
