"""Softmax and its logarithm, over the channels or over a whole sample."""

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mdriver.core.flags import FlagTable, Values, integer, one_of, parameter, real, real_text
from mdriver.core.log_form import LogForm, rounded
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, layout_flags, whole_flag
from mdriver.core.tensor import Role, Rows, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.layer import Layer


class Algorithm(enum.IntEnum):
    FAST = 0  # subtracts no maximum
    ACCURATE = 1
    LOG = 2


@dataclass(frozen=True)
class Softmax(Layer):
    op = "softmax"
    shape: tuple[int, ...]
    algorithm: Algorithm
    over_channels: bool  # else over C, H and W
    alpha: float
    beta: float
    channels_last: bool

    @property
    def logarithmic(self) -> bool:
        return self.algorithm is Algorithm.LOG

    @property
    def rows(self) -> Rows:
        samples, channels, *plane = self.shape
        length = channels if self.over_channels else math.prod(self.shape[1:])
        if self.over_channels and channels > 1 and not self.channels_last:
            return Rows(samples, length, math.prod(plane))
        return Rows(math.prod(self.shape) // length, length)

    @property
    def output(self) -> str:
        return "dx" if self.backward else "y"

    @property
    def family(self) -> str:
        return self.base_arg + " NHWC" * self.channels_last

    @property
    def terms(self) -> int:
        return self.rows.length

    @property
    def flops(self) -> int:
        return math.prod(self.shape) * (4 + (self.alpha != 1) + 2 * bool(self.beta))

    def words(self) -> Iterator[str]:
        yield from layer.nchw_words(self.shape)
        yield f"-a {self.algorithm.value} -m {self.over_channels:d}"
        if (self.alpha, self.beta) != (1, 0):
            yield f"-A {real_text(self.alpha)} -B {real_text(self.beta)}"
        if self.channels_last:
            yield "-L NHWC"

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        def tensor(name: str, role: Role) -> Tensor:
            return Tensor(name, role, self.dtype, self.shape, self.channels_last)

        inputs = (tensor(name, Role.INPUT) for name in (("y", "dy") if self.backward else ("x",)))
        return *inputs, *layer.blended(tensor(self.output, Role.OUTPUT), bool(self.beta))


BASE_ARGS = layer.base_args(Softmax.op)
FLAGS = FlagTable(
    layer.BOTH_PASSES,
    *layer.nchw_flags(),
    parameter("alpha", "A", "1.0", real, "factor on the result"),
    parameter("beta", "B", "0.0", real, "factor on the output's old value, which is added"),
    parameter("algorithm", "a", "1", integer(0, 2), "0 without subtracting the maximum, 1 with it, 2 log-softmax"),
    parameter("mode", "m", "1", integer(0, 1), "0 over C, H and W together, 1 over C"),
    parameter("layout", "L", "", one_of("NCHW", "NHWC"), "NCHW or NHWC; by default channels come first"),
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    shape, algorithm = layer.nchw_shape(values), Algorithm(values["algorithm"])
    manner = bool(values["mode"]), values["alpha"], values["beta"], values["layout"] == "NHWC"
    passes = layer.passes(Softmax.op, values, has_backward=True)
    return Parsed(tuple(Softmax(BASE_ARGS[base_arg], name, shape, algorithm, *manner) for name in passes))


_LOG_FORM = LogForm("-n -c -H -W -F -a -m", repairs=[rounded("-A", "-B", factors=["-A"])])
_SWEEP_FORM = SweepForm(whole_flag("batchsize"), layout_flags("layout"))
OP = Op(Softmax.op, BASE_ARGS, FLAGS, parse, log_form=_LOG_FORM, sweep_form=_SWEEP_FORM)
