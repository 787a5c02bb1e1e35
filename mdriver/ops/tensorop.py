"""a = v, a = v a, or c = f(alpha1 a, alpha2 b) + beta c."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import FlagTable, Values, integer, parameter, real, real_text
from mdriver.core.log_form import LogForm, Logged, left_out, rounded
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import BY_BATCHSIZE
from mdriver.core.tensor import Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.elementwise import Elementwise


class Operation(enum.IntEnum):
    FILL = 0
    SCALE = 1
    ADD = 2
    MULTIPLY = 3
    MINIMUM = 4
    MAXIMUM = 5

    @property
    def unary(self) -> bool:
        return self in (Operation.FILL, Operation.SCALE)


_OPERATIONS = ", ".join(f"{operation.value} {operation.name.lower()}" for operation in Operation)

BASE_ARGS = layer.base_args("tensorop")
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    *layer.nchw_flags((64, 3, 32, 32)),
    parameter("tensor_op", "o", "0", integer(0, len(Operation) - 1), _OPERATIONS),
    parameter("tensor_val", "v", "1", real, "the value of operation 0, or the factor of 1"),
    parameter("alpha1", "A", "1", real, "the factor on a, in operations 2 to 5"),
    parameter("alpha2", "B", "1", real, "the factor on b, in operations 2 to 5"),
    parameter("beta", "G", "0", real, "the factor on what c held, in operations 2 to 5"),
    *layer.running_flags(),
)


@dataclass(frozen=True)
class TensorOp(Elementwise):
    op = "tensorop"
    operation: Operation
    value: float = 1.0
    alpha1: float = 1.0
    alpha2: float = 1.0
    beta: float = 0.0

    def words(self) -> Iterator[str]:
        yield from layer.nchw_words(self.shape)
        yield f"-o {self.operation.value}"
        factors = {"v": self.value} if self.operation.unary else {"A": self.alpha1, "B": self.alpha2, "G": self.beta}
        yield from (f"-{letter} {real_text(factor)}" for letter, factor in factors.items())

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        if self.operation.unary:
            return layer.blended(self.output("a"), self.operation is Operation.SCALE)
        return self.input("a"), self.input("b"), *layer.blended(self.output("c"), bool(self.beta))

    @property
    def flops(self) -> int:
        if self.operation.unary:
            return self.count * (self.operation is Operation.SCALE)
        return self.count * (1 + (self.alpha1 != 1) + (self.alpha2 != 1) + 2 * bool(self.beta))


def parse(base_arg: str, values: Values) -> Parsed:
    (name,), operation = layer.passes(TensorOp.op, values, has_backward=False), Operation(values["tensor_op"])
    binary = {factor: values[factor] for factor in ("alpha1", "alpha2", "beta")}
    factors = {"value": values["tensor_val"]} if operation.unary else binary
    return Parsed((TensorOp(BASE_ARGS[base_arg], name, layer.nchw_shape(values), operation, **factors),))


def _is_unary(line: Logged) -> bool:
    return line.value("-o") in ("0", "1")


_REPAIRS = (
    rounded("-v", "-A", "-B", "-G", factors=["-v", "-A", "-B"]),
    left_out("the shape of b, which may have been broadcast", "that of a", lambda line: not _is_unary(line)),
)
_LOG_FORM = LogForm("-n -c -H -W -o", lambda line: "-v" * _is_unary(line), _REPAIRS)
_TIME = "the time is the driver's minimum, as its average divides n calls by n - 1"
OP = Op(
    TensorOp.op,
    BASE_ARGS,
    FLAGS,
    parse,
    [FORWARD],
    _LOG_FORM,
    driver_form=DriverForm(time_note=_TIME, mean_is_wrong=True),
    sweep_form=BY_BATCHSIZE,
)
