"""Local response normalisation, within a plane or across the channels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.core.driver_form import LAST_CALL, DriverForm
from mdriver.core.flags import ANY_INTEGER, FlagTable, Values, integer, parameter, real, real_text, size_flag
from mdriver.core.log_form import LogForm, rounded
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import BY_BATCHSIZE
from mdriver.core.tensor import Role, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.layer import Layer

_MODES = {"within": False, "0": False, "cross": True, "1": True}  # logs have the numbers


class Axis(NamedTuple):
    """The window of i runs from i - before to i + after. Neither is more than can meet an element."""

    length: int
    before: int = 0
    after: int = 0

    @property
    def window(self) -> int:
        return self.before + 1 + self.after


@dataclass(frozen=True)
class Lrn(Layer):
    """In either mode a tensor is seen as [slabs][lines][columns], and a window lies within a slab."""

    op = "lrn"
    shape: tuple[int, ...]
    cross: bool
    window: int
    alpha: float
    beta: float
    k: float

    @property
    def slabs(self) -> int:
        return math.prod(self.shape[: 1 if self.cross else 2])

    @property
    def lines(self) -> Axis:
        return self._windowed(self.shape[1 if self.cross else 2])

    @property
    def columns(self) -> Axis:
        return Axis(math.prod(self.shape[2:])) if self.cross else self._windowed(self.shape[3])

    def _windowed(self, length: int) -> Axis:
        return Axis(length, min((self.window - 1) // 2, length - 1), min(self.window // 2, length - 1))

    @property
    def gain(self) -> float:
        """The factor on a window's sum of squares."""
        return self.alpha / (self.window if self.cross else self.window * self.window)

    @property
    def terms(self) -> int:
        return self.lines.window * self.columns.window

    @property
    def flops(self) -> int:
        additions = self.lines.window + self.columns.window - 2  # with a window summed along one axis at a time
        return math.prod(self.shape) * (2 * additions + 10 if self.backward else additions + 5)

    def words(self) -> Iterator[str]:
        yield from layer.nchw_words(self.shape)
        yield f"-m {'cross' if self.cross else 'within'} -N {self.window}"
        yield f"-A {real_text(self.alpha)} -B {real_text(self.beta)} -K {real_text(self.k)}"

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        *inputs, output = ("x", "dy", "dx") if self.backward else ("x", "y")
        read = (Tensor(name, Role.INPUT, self.dtype, self.shape) for name in inputs)
        return *read, Tensor(output, Role.OUTPUT, self.dtype, self.shape)


def _read_mode(text: str) -> bool:
    if text.lower() not in _MODES:
        raise ValueError("within (in logs 0) or cross (1)")
    return _MODES[text.lower()]


THREADED = layer.threaded_flag("M")
BASE_ARGS = layer.base_args(Lrn.op)
FLAGS = FlagTable(
    layer.BOTH_PASSES,
    *layer.nchw_flags(),
    parameter("mode", "m", "within", _read_mode, "within or 0: N x N cells of a plane; cross or 1: N channels"),
    size_flag("lrnN", "N", "5", integer(1, 2**31 - 1), "the window's length"),
    parameter("alpha", "A", "0.001", real, "factor on the mean square"),
    parameter("beta", "B", "0.75", real, "the exponent"),
    parameter("lrnK", "K", "1.0", real, "added to the scaled mean square"),
    parameter("printconv", "P", "1", ANY_INTEGER, "has no effect", ignored=True),
    THREADED,
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    alpha, k = values["alpha"], values["lrnK"]
    if k < 0 or k + alpha <= 0:
        raise UsageError(
            f"with -K {real_text(k)} and -A {real_text(alpha)}, K + alpha * mean(x^2) may not be positive, and so have "
            "no power: -K must be at least 0, and K + alpha above 0"
        )
    parameters = layer.nchw_shape(values), values["mode"], values["lrnN"], alpha, values["beta"], k
    passes = layer.passes(Lrn.op, values, has_backward=True)
    return Parsed(tuple(Lrn(BASE_ARGS[base_arg], name, *parameters) for name in passes))


_LOG_FORM = LogForm("-n -c -H -W -m", repairs=[rounded("-A", "-B", "-K")])
OP = Op(
    Lrn.op,
    BASE_ARGS,
    FLAGS,
    parse,
    log_form=_LOG_FORM,
    driver_form=DriverForm(time_note=LAST_CALL),
    sweep_form=BY_BATCHSIZE,
)
