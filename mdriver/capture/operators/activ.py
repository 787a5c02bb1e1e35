"""The activations that MIOpen has."""

from collections.abc import Iterator
from functools import partial

from mdriver.capture.calls import Inexpressible, Tensor, nchw_flags

_LOGISTIC, _TANH, _RELU, _SOFTPLUS, _ABS, _LEAKY_RELU, _ELU, _CLAMP = 1, 2, 3, 4, 5, 8, 9, 10


def _activation(
    direction: int, x: Tensor, mode: int, a: float = 1, b: float = 1, only_if: bool = True
) -> Iterator[str]:
    if not only_if:
        raise Inexpressible("its parameters")
    yield f"{x.base_arg('activ')} {nchw_flags(x.shape)} -m {mode} -A {a} -B {b} -F {direction}"


_forward, _backward = partial(_activation, 1), partial(_activation, 2)

OPERATORS = {
    "relu": lambda x: _forward(x, _RELU),
    "threshold_backward": lambda dy, x, threshold: _backward(x, _RELU, only_if=threshold == 0),
    "sigmoid": lambda x: _forward(x, _LOGISTIC),
    "sigmoid_backward": lambda dy, y: _backward(y, _LOGISTIC),
    "tanh": lambda x: _forward(x, _TANH),
    "tanh_backward": lambda dy, y: _backward(y, _TANH),
    "abs": lambda x, *_: _forward(x, _ABS),
    "softplus": lambda x, beta, *_: _forward(x, _SOFTPLUS, only_if=beta == 1),
    "softplus_backward": lambda dy, x, beta, *_: _backward(x, _SOFTPLUS, only_if=beta == 1),
    "leaky_relu": lambda x, slope: _forward(x, _LEAKY_RELU, slope),
    "leaky_relu_backward": lambda dy, x, slope, *_: _backward(x, _LEAKY_RELU, slope),
    "elu": lambda x, alpha, *scales: _forward(x, _ELU, alpha, only_if=scales == (1, 1)),
    "elu_backward": lambda dy, alpha, *others: _backward(dy, _ELU, alpha, only_if=others[:2] == (1, 1)),
    "hardtanh": lambda x, low, high: _forward(x, _CLAMP, low, high),
    "hardtanh_backward": lambda dy, x, low, high: _backward(x, _CLAMP, low, high),
}
