"""Max and average pooling, and the adaptive average where its windows are all alike."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from mdriver.capture.calls import Inexpressible, Tensor, for_each_axis, joined, layout_name

_AXIS_FLAGS = ("-Z", "-y", "-x"), ("-s", "-v", "-u"), ("-o", "-p", "-q")  # window, stride and padding

Numbers = Sequence[int]


def _pooling(
    rank: int, direction: int, x: Tensor, mode: str, window: Numbers, stride: Numbers, pad: Numbers, ceil: bool
) -> Iterator[str]:
    shape = (1, *x.shape)[-rank - 2 :]
    each = [for_each_axis(numbers, rank) for numbers in (window, stride or window, pad)]
    if ceil and any((size + 2 * p - w) % s for size, w, s, p in zip(shape[2:], *each, strict=True)):
        raise Inexpressible("ceil_mode")
    layout = layout_name(rank + 2, x.shape == shape and x.is_channels_last)
    words = [x.base_arg("pool"), f"--input {joined(shape)},{layout} -m {mode} -F {direction}"]
    for flags, numbers in zip(_AXIS_FLAGS, each, strict=True):
        words += [f"{flag} {number}" for flag, number in zip(flags[-rank:], numbers, strict=True)]
    yield " ".join(words)


def _largest(rank: int, direction: int, x: Tensor, *others: Any) -> Iterator[str]:
    window, stride, pad, dilation, ceil = others[:5]
    if max(dilation) > 1:
        raise Inexpressible("dilation")
    return _pooling(rank, direction, x, "max --store_mask 1", window, stride, pad, ceil)


def _average(rank: int, direction: int, x: Tensor, *others: Any) -> Iterator[str]:
    window, stride, pad, ceil, padding_counts, divisor = others[:6]
    if divisor:
        raise Inexpressible("divisor_override")
    return _pooling(rank, direction, x, "avg_in" if padding_counts and any(pad) else "avg", window, stride, pad, ceil)


def _adaptive(rank: int, direction: int, x: Tensor, pooled: Numbers) -> Iterator[str]:
    windows, rests = zip(*map(divmod, x.shape[-rank:], pooled[-rank:]), strict=True)
    if any(rests):
        raise Inexpressible("windows of different sizes")
    return _pooling(rank, direction, x, "avg", windows, windows, [0], ceil=False)


OPERATORS = {
    "max_pool2d_with_indices": partial(_largest, 2, 1),
    "max_pool3d_with_indices": partial(_largest, 3, 1),
    "max_pool2d_with_indices_backward": lambda dy, *others: _largest(2, 2, *others),
    "max_pool3d_with_indices_backward": lambda dy, *others: _largest(3, 2, *others),
    "avg_pool2d": partial(_average, 2, 1),
    "avg_pool3d": partial(_average, 3, 1),
    "avg_pool2d_backward": lambda dy, *others: _average(2, 2, *others),
    "avg_pool3d_backward": lambda dy, *others: _average(3, 2, *others),
    "_adaptive_avg_pool2d": partial(_adaptive, 2, 1),
    "_adaptive_avg_pool3d": partial(_adaptive, 3, 1),
    "_adaptive_avg_pool2d_backward": lambda dy, x: _adaptive(2, 2, x, dy.shape),
    "_adaptive_avg_pool3d_backward": lambda dy, x: _adaptive(3, 2, x, dy.shape),
}
