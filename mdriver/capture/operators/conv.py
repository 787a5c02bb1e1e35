"""Convolutions of one, two or three axes. One of a single axis gets a height of 1."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from mdriver.capture.calls import Tensor, for_each_axis, layout_name
from mdriver.ops.conv.flags import AXIS_FLAGS


def _layer(
    x: Tensor,
    w: Tensor,
    stride: Sequence[int],
    pad: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_pad: Sequence[int],
    groups: int,
) -> str:
    rank, filters = len(x.shape) - 2, w.shape[1] * groups if transposed else w.shape[0]
    words = [
        x.base_arg("conv"),
        f"-n {x.shape[0]} -c {x.shape[1]} -k {filters} -g {groups} --spatial_dim {max(rank, 2)}",
    ]
    given = {
        "size": x.shape[2:],
        "filter": w.shape[2:],
        "stride": stride,
        "pad": pad,
        "dilation": dilation,
        "output_pad": output_pad if transposed else [0],
    }
    for field, numbers in given.items():
        flags = AXIS_FLAGS[field][-rank:]
        words += [f"--{flag} {number}" for flag, number in zip(flags, for_each_axis(numbers, rank), strict=True)]
    layout = layout_name(rank + 2, x.is_channels_last or w.is_channels_last)
    words += ["-H 1 -y 1"] * (rank == 1) + ["-m trans"] * transposed
    return " ".join([*words, f"-I {layout} -f {layout} -O {layout}"])


def _forward(x: Tensor, w: Tensor, bias: Tensor | None, *geometry: Any) -> Iterator[str]:
    yield f"{_layer(x, w, *geometry[:6])} -F 1" + " -b 1" * bool(bias)


def _backward(dy: Tensor, x: Tensor, w: Tensor, bias_shape: object, *others: Any) -> Iterator[str]:
    *geometry, (wants_dx, wants_dw, wants_dbias) = others
    layer = _layer(x, w, *geometry)
    if wants_dx:
        yield f"{layer} -F 2"
    if wants_dw:
        yield f"{layer} -F 4" + " -b 1" * wants_dbias
    elif wants_dbias:
        yield f"{dy.base_arg('reduce')} -D {dy.shape[0]},{dy.shape[1]},{math.prod(dy.shape[2:])} -R 0,2"


OPERATORS = {"convolution": _forward, "_convolution": _forward, "convolution_backward": _backward}
