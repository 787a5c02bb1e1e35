"""The activations that MIOpen has."""

from collections.abc import Iterator
from functools import partial

from mdriver.capture.calls import Inexpressible, Tensor, nchw_flags
from mdriver.ops.lib.activation import Kind


def _activation(
    direction: int, x: Tensor, kind: Kind, a: float = 1, b: float = 1, only_if: bool = True
) -> Iterator[str]:
    if not only_if:
        raise Inexpressible("its parameters")
    yield f"{x.base_arg('activ')} {nchw_flags(x.shape)} -m {kind.value} -A {a} -B {b} -F {direction}"


_forward, _backward = partial(_activation, 1), partial(_activation, 2)

OPERATORS = {
    "relu": lambda x: _forward(x, Kind.RELU),
    "threshold_backward": lambda dy, x, threshold: _backward(x, Kind.RELU, only_if=threshold == 0),
    "sigmoid": lambda x: _forward(x, Kind.LOGISTIC),
    "sigmoid_backward": lambda dy, y: _backward(y, Kind.LOGISTIC),
    "tanh": lambda x: _forward(x, Kind.TANH),
    "tanh_backward": lambda dy, y: _backward(y, Kind.TANH),
    "abs": lambda x, *_: _forward(x, Kind.ABS),
    "softplus": lambda x, beta, *_: _forward(x, Kind.SOFTPLUS, only_if=beta == 1),
    "softplus_backward": lambda dy, x, beta, *_: _backward(x, Kind.SOFTPLUS, only_if=beta == 1),
    "leaky_relu": lambda x, slope: _forward(x, Kind.LEAKY_RELU, slope),
    "leaky_relu_backward": lambda dy, x, slope, *_: _backward(x, Kind.LEAKY_RELU, slope),
    "elu": lambda x, alpha, *scales: _forward(x, Kind.ELU, alpha, only_if=scales == (1, 1)),
    "elu_backward": lambda dy, alpha, *others: _backward(dy, Kind.ELU, alpha, only_if=others[:2] == (1, 1)),
    "hardtanh": lambda x, low, high: _forward(x, Kind.CLAMP, low, high),
    "hardtanh_backward": lambda dy, x, low, high: _backward(x, Kind.CLAMP, low, high),
}
