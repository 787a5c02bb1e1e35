"""The hinge loss of many classes: w[t] / C times the sum over c != t of max(0, margin - x[t] + x[c])^p."""

from collections.abc import Iterator
from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import ANY_INTEGER, FlagTable, Values, integer, parameter, real, real_text
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import INT64, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.loss import REDUCTION
from mdriver.ops.lib.shapes import shape_flag


@dataclass(frozen=True)
class MultiMarginLoss(layer.Layer):
    op = "multimarginloss"
    samples: int
    classes: int
    p: int
    margin: float
    reduction: str
    contiguous: bool

    @property
    def sums(self) -> bool:
        return self.reduction != "none"

    @property
    def factor(self) -> float:
        return 1 / self.classes / (self.samples if self.reduction == "mean" else 1)

    @property
    def terms(self) -> int:
        return self.classes + self.samples * self.sums

    @property
    def flops(self) -> int:
        return self.samples * self.classes * (2 + self.p)

    def words(self) -> Iterator[str]:
        yield f"-D {self.samples}x{self.classes} -C {self.contiguous:d} -R {self.reduction}"
        yield f"-p {self.p} -m {real_text(self.margin)}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        x = self.reads("x", (self.samples, self.classes))
        t, w = self.reads("t", (self.samples,), INT64), self.reads("w", (self.classes,))
        if not self.contiguous:
            x, t, w = x.with_strides((2 * self.classes, 1)), t.with_strides((2,)), w.with_strides((2,))
        return x, t, w, self.writes("y", (1 if self.sums else self.samples,))


BASE_ARGS = layer.base_args(MultiMarginLoss.op)
_SHAPE = shape_flag("dim", "D", "41x4", "samples x classes")
FLAGS = FlagTable(
    layer.FORWARD_ONLY,
    _SHAPE,
    parameter("contiguous", "C", "1", ANY_INTEGER, "other than 1 doubles the first stride of every input"),
    REDUCTION,
    # The original draws these two, and with its default seed gets these values.
    parameter("p", "p", "1", integer(1, 2), "the power of each term: 1 or 2"),
    parameter("margin", "m", "0.773588", real, "by which the target's score should lead"),
    *layer.running_flags(),
)


def parse(base_arg: str, values: Values) -> Parsed:
    (pass_name,) = layer.passes(MultiMarginLoss.op, values, has_backward=False)
    if len(shape := values[_SHAPE.long].lengths) != 2:
        raise UsageError(f"{_SHAPE} needs two axes, samples and classes, and {joined(shape)} has {len(shape)}")
    manner = values["p"], values["margin"], values["reduce"], values["contiguous"] == 1
    return Parsed((MultiMarginLoss(BASE_ARGS[base_arg], pass_name, shape[0], shape[1], *manner),))


_SWEEP_FORM = SweepForm(first_length("dim"))
OP = Op(MultiMarginLoss.op, BASE_ARGS, FLAGS, parse, [FORWARD], sweep_form=_SWEEP_FORM)
