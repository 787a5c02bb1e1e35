"""The logistic loss of scores x for targets t of -1 and 1: log(1 + exp(-t x))."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdriver.core.flags import ANY_INTEGER, FlagTable, Values, parameter, size_flag
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import Tensor
from mdriver.ops.lib import layer, shapes
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.ops.lib.loss import REDUCTION
from mdriver.ops.lib.shapes import Shape


@dataclass(frozen=True)
class SoftMarginLoss(Elementwise):
    op = "softmarginloss"
    reduction: str
    strides: Shape  # of x, unless it is packed

    @property
    def sums(self) -> bool:
        return self.reduction != "none" and not self.backward

    @property
    def factor(self) -> float:
        return 1 / self.count if self.reduction == "mean" else 1.0

    @property
    def terms(self) -> int:
        return self.count if self.sums else 1

    def words(self) -> Iterator[str]:
        yield f"-D {joined(self.shape)} -R {self.reduction}"
        if self.strides:
            yield f"-S {joined(self.strides)}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        x, t = self.input("x").with_strides(self.strides), self.input("t")
        if self.backward:
            return x, t, self.input("dy"), self.output("dx")
        return x, t, self.writes("y", (1,) if self.sums else self.shape)


BASE_ARGS = layer.base_args(SoftMarginLoss.op)
_STRIDES = size_flag(
    "stride",
    "S",
    "-1",
    lambda text: () if text == "-1" else shapes.read_strides(text),
    "the strides of x, in place of -C",
)
FLAGS = FlagTable(
    layer.FORWARD_FIRST,
    shapes.shape_flag("dim", "D", "4x25x4x25", "the shape of x and of the targets"),
    _STRIDES,
    parameter("contiguous", "C", "1", ANY_INTEGER, "other than 1 doubles the first stride of x"),
    REDUCTION,
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    first, *others = shapes.packed_strides(shape := values["dim"].lengths)
    usual = (first if values["contiguous"] == 1 else 2 * first, *others)
    strides = shapes.own_strides(_STRIDES, values[_STRIDES.long] or usual, shape)
    passes = layer.passes(SoftMarginLoss.op, values, has_backward=True)
    return Parsed(tuple(SoftMarginLoss(BASE_ARGS[base_arg], name, shape, values["reduce"], strides) for name in passes))


_SWEEP_FORM = SweepForm(first_length("dim"))
OP = Op(SoftMarginLoss.op, BASE_ARGS, FLAGS, parse, sweep_form=_SWEEP_FORM)
