"""A tensor reduced over any set of its axes: y = alpha R(x) + beta y."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from mdriver.base.errors import UsageError
from mdriver.core.driver_form import LAST_CALL, DriverForm
from mdriver.core.flags import (
    ANY_INTEGER,
    SWITCH,
    Flag,
    FlagTable,
    Purpose,
    Values,
    input_file,
    integer,
    parameter,
    real,
    real_text,
    size_flag,
)
from mdriver.core.log_form import LogForm, Logged, rounded
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import BF16, FP16, FP32, FP64, INT32, DType, Role, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.reduction import Operation, Reduction

_MOST_AXES = 6
_ACCUMULATORS = {0: FP16, 1: FP32, 6: FP64}


@dataclass(frozen=True, kw_only=True)
class Reduce(Reduction):
    """Its `axes` have every axis of length 1."""

    op = "reduce"
    comp_type: int
    propagates_nan: bool
    positions: bool
    alpha: float
    beta: float

    def words(self) -> list[str]:
        return [
            f"-D {_joined(self.shape)} -R {_joined(self.axes)} -O {self.operation:d} -C {self.comp_type}",
            f"-N {self.propagates_nan:d} -I {self.positions:d} -A {real_text(self.alpha)} -B {real_text(self.beta)}",
        ]

    @property
    def accumulator(self) -> DType:
        return FP64 if _ACCUMULATORS[self.comp_type] == FP64 else FP32

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        shape = tuple(1 if axis in self.axes else length for axis, length in enumerate(self.shape))
        y = layer.blended(Tensor("y", Role.OUTPUT, self.dtype, shape), self.beta != 0)
        indices = [Tensor("indices", Role.OUTPUT, INT32, shape)] if self.positions else []
        return Tensor("x", Role.INPUT, self.dtype, self.shape), *y, *indices


def _joined(numbers: tuple[int, ...]) -> str:
    return ",".join(map(str, numbers))


def _comp_type(text: str) -> int:
    if (number := ANY_INTEGER(text)) not in _ACCUMULATORS:
        raise ValueError("0 (fp16), 1 (fp32) or 6 (fp64)")
    return int(number)


BASE_ARGS = {**layer.base_args("reduce", (FP32, FP16, BF16, FP64)), "reducefp": FP32}
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    size_flag("DimLengths", "D", "100,60,16,240", layer.integer_list(1), f"the lengths of x, at most {_MOST_AXES}"),
    parameter("DimsToReduce", "R", "0,2", layer.integer_list(0), "the axes to reduce, counted from 0"),
    parameter(
        "ReduceOp",
        "O",
        "0",
        integer(0, 7),
        "0 sum, 1 product, 2 min, 3 max, 4 max of abs, 5 mean, 6 sum of abs, 7 root of the sum of squares",
    ),
    parameter("CompType", "C", "1", _comp_type, "the accumulator: 0 or 1 fp32, 6 fp64; reducefp64 always has 6"),
    parameter("NanPropagation", "N", "0", SWITCH, "1 lets a NaN win in -O 2, 3 and 4; 0 passes over it"),
    parameter("IndicesUsed", "I", "0", SWITCH, "1 also returns the positions of the first winners of -O 2, 3 and 4"),
    parameter("alpha", "A", "1.0", real, "factor on the reduced value; 1 with positions"),
    parameter("beta", "B", "0.0", real, "factor on the previous y; 0 with positions"),
    Flag("dump_output", "o", "0", ANY_INTEGER, "1 writes raw dumps to the working directory", Purpose.OUTPUT_FILE),
    input_file("in_data", "d", "x", "a raw or .npy file to load x from"),
    Flag("multithreaded", "m", "0", ANY_INTEGER, "no effect; --threads sets the reference's threads", Purpose.EFFORT),
    *layer.running_flags(iterations=1),
)


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,) = layer.passes("reduce", values, has_backward=False)
    dtype, shape, operation = BASE_ARGS[base_arg], values["DimLengths"], Operation(values["ReduceOp"])
    positions = bool(values["IndicesUsed"]) and operation.selects
    problem = Reduce(
        dtype,
        pass_name,
        shape,
        _reduced_axes(shape, values),
        operation,
        comp_type=6 if dtype == FP64 else values["CompType"],
        propagates_nan=bool(values["NanPropagation"]),
        positions=positions,
        alpha=1.0 if positions else values["alpha"],
        beta=0.0 if positions else values["beta"],
    )
    if positions and problem.terms > INT32.largest:
        raise UsageError(f"-I 1: positions are int32, and cannot count the {problem.terms} elements of each result")
    notes = {
        "-I 1 has no effect, as only -O 2, 3 and 4 have positions": values["IndicesUsed"] and not positions,
        "-A and -B have no effect with -I 1": (problem.alpha, problem.beta) != (values["alpha"], values["beta"]),
        "-C 0 is accumulated and checked in fp32": problem.comp_type == 0 and not operation.selects,
    }
    return Parsed((problem,), tuple(f"Note: {note}." for note, applies in notes.items() if applies))


def _reduced_axes(shape: tuple[int, ...], values: Values) -> tuple[int, ...]:
    axes, flag = values["DimsToReduce"], FLAGS["DimsToReduce"]
    if len(shape) > _MOST_AXES:
        raise UsageError(f"{FLAGS['DimLengths']} has {len(shape)} lengths, and may have at most {_MOST_AXES}")
    if max(axes) >= len(shape):
        given = f"is {flag.default} by default, and " * (flag.long not in values.given)
        raise UsageError(
            f"{flag} {given}names axis {max(axes)}, but the last of -D {_joined(shape)} is {len(shape) - 1}"
        )
    if twice := [axis for axis in axes if axes.count(axis) > 1]:
        raise UsageError(f"{flag} names axis {twice[0]} twice")
    return tuple(axis for axis, length in enumerate(shape) if axis in axes or length == 1)


def _fp64_scalars(line: Logged) -> Iterator[str]:
    if line.base_arg == "reducefp64":
        line.change("-A", "1")
        line.change("-B", "0")
        yield "the log has only half of the bits of fp64's alpha and beta; assumed -A 1 -B 0"


_SWEEP_FORM = SweepForm(first_length("DimLengths"))
OP = Op(
    Reduce.op,
    BASE_ARGS,
    FLAGS,
    parse,
    [FORWARD],
    LogForm("-D -O -R", repairs=[_fp64_scalars, rounded("-A", "-B")]),
    unsupported=("reduceint", "reduceint8", "reducefp8", "reducebfp8"),
    driver_form=DriverForm(time_note=LAST_CALL),
    sweep_form=_SWEEP_FORM,
)
