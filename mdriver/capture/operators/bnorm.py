"""Batch norm, which has other operators for each library. Instance norm ends in the same ones."""

from collections.abc import Iterator
from typing import Any

from mdriver.capture.calls import Inexpressible, Tensor, layout_name


def _layer(x: Tensor) -> str:
    depth, (height, width) = x.shape[2] if len(x.shape) == 5 else 0, (1, 1, *x.shape[2:])[-2:]
    shape = f"-n {x.shape[0]} -c {x.shape[1]} -D {depth} -H {height} -W {width}"
    return f"{x.base_arg('bnorm')} {shape} -m 1 --layout {layout_name(len(x.shape), x.is_channels_last)}"


def _pass(x: Tensor, training: bool, running: bool = True) -> Iterator[str]:
    yield f"{_layer(x)} {'-F 1 -s 1' if training else '-F 2'} -r {running:d}"


def _forward(
    x: Tensor, scale: object, bias: object, mean: object, variance: object, training: bool, *_: Any
) -> Iterator[str]:
    return _pass(x, training, running=isinstance(mean, Tensor))


def _gradient(x: Tensor, training: bool) -> Iterator[str]:
    if not training:
        raise Inexpressible("frozen statistics")
    yield f"{_layer(x)} -F 0 -b 1 -s 1"


OPERATORS = {
    **dict.fromkeys(("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm"), _forward),
    **dict.fromkeys(("cudnn_batch_norm_backward", "miopen_batch_norm_backward"), lambda x, *_: _gradient(x, True)),
    "native_batch_norm_backward": lambda dy, x, scale, mean, variance, saved_mean, saved_inverse, training, *_: (
        _gradient(x, training)
    ),
    "_native_batch_norm_legit_no_training": lambda x, *_: _pass(x, training=False),
}
