"""Layer norm, RMS norm and group norm."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from mdriver.capture.calls import Tensor, joined, with_rank


def _eps_flag(eps: float | None) -> str:
    return "" if eps is None else f" -e {eps}"


def _layer_norm(
    direction: int, x: Tensor, row: Sequence[int], weight: object, eps: float | None = None
) -> Iterator[str]:
    """With at most three axes, since `--vary layout` would take four for an image's."""
    outer = x.shape[: -len(row)]
    shape = (*with_rank(outer, min(len(outer), 2)), math.prod(row))
    rows = f"--input {joined(shape)} -o {len(shape) - 1}"
    yield f"{x.base_arg('layernorm')} {rows} -m {bool(weight):d} -F {direction}{_eps_flag(eps)}"


def _rms_norm(direction: int, x: Tensor, row: Sequence[int], weight: object, eps: float | None = None) -> Iterator[str]:
    shape = joined([*x.shape[: -len(row)], math.prod(row)])
    yield f"{x.base_arg('t5layernorm')} --input {shape} -m {5 if weight else 4} -F {direction}{_eps_flag(eps)}"


def _group_norm(
    x: Tensor, weight: object, bias: object, n: int, c: int, cells: int, groups: int, eps: float
) -> Iterator[str]:
    depth, height, width = (0, 0, *(x.shape[2:] or [1]))[-3:]
    shape = f"-n {n} -c {c} -D {depth} -H {height} -W {width}"
    yield f"{x.base_arg('groupnorm')} {shape} -g {groups} -m {bool(weight):d} -e {eps}"


OPERATORS = {
    "native_layer_norm": lambda x, row, weight, bias, eps: _layer_norm(1, x, row, weight, eps),
    "native_layer_norm_backward": lambda dy, x, row, mean, rstd, weight, *_: _layer_norm(2, x, row, weight),
    **dict.fromkeys(("rms_norm", "_fused_rms_norm"), partial(_rms_norm, 1)),
    "rms_norm_backward": partial(_rms_norm, 2),
    "_fused_rms_norm_backward": lambda dy, x, row, rstd, weight, *_: _rms_norm(2, x, row, weight),
    "native_group_norm": _group_norm,
}
