"""One step of Adam, in the forms of PyTorch and of Hugging Face's transformers. It updates w, m and v in place."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import (
    ANY_INTEGER,
    ITER,
    Flag,
    FlagTable,
    Values,
    integer,
    optional,
    parameter,
    real_from,
    real_text,
)
from mdriver.core.log_form import LogForm, left_out, rounded
from mdriver.core.problem import Parsed
from mdriver.core.tensor import FP16, FP32, INT32, DType, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.ops.lib.shapes import shape_flag


class Update(NamedTuple):
    """Every form is w = keep w - step_size m / (sqrt(v) + eps), where the gradient is sign dw + penalty w."""

    sign: float
    penalty: float
    keep: float
    step_size: float
    eps: float


@dataclass(frozen=True)
class Optimiser(Elementwise):
    amp: bool  # dw is `scale` times the gradient, and `found_inf` skips the step
    lr: float
    beta1: float
    beta2: float
    eps: float
    weight_decay: float
    step: int
    scale: int
    found_inf: bool

    amsgrad = False

    @property
    def name(self) -> str:
        """The base argument, without its type."""
        raise NotImplementedError

    @property
    def update(self) -> Update:
        raise NotImplementedError

    def own_words(self) -> str:
        raise NotImplementedError

    @property
    def base_arg(self) -> str:
        return self.name + layer.SUFFIXES[self.dtype]

    @property
    def bias_corrections(self) -> tuple[float, float]:
        return 1 - self.beta1**self.step, 1 - self.beta2**self.step

    @property
    def state(self) -> tuple[str, ...]:
        return ("w", "m", "v", "vmax")[: 3 + self.amsgrad]

    def words(self) -> Iterator[str]:
        numbers = zip("l12eW", (self.lr, self.beta1, self.beta2, self.eps, self.weight_decay), strict=True)
        yield from (f"-d {joined(self.shape)}", *(f"-{letter} {real_text(value)}" for letter, value in numbers))
        yield self.own_words() + f" -s {self.scale} -f {self.found_inf:d}" * self.amp
        yield f"--step {self.step}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        dw = self.reads("dw", self.shape, FP16 if self.amp and self.dtype == FP32 else None)
        scalars = (self.reads(name, (1,), INT32) for name in ("scale", "found_inf") if self.amp)
        return dw, *scalars, *(one for name in self.state for one in layer.blended(self.output(name), True))

    @property
    def flops(self) -> int:
        return 12 * self.count


_AMP_FLAGS = (
    parameter("scale", "s", "65536", integer(1, 2**24), "with amp, the factor by which dw exceeds the gradient"),
    parameter("found_inf", "f", "0", ANY_INTEGER, "with amp, other than 0 skips the step"),
)


def base_args(*names: str) -> dict[str, DType]:
    return {base_arg: dtype for name in names for base_arg, dtype in layer.base_args(name).items()}


def flag_table(decay_help: str, *own: Flag) -> FlagTable:
    return FlagTable(
        layer.FORWARD_ONLY,
        shape_flag("dims", "d", "64x32x128", "the shape of the parameter, its gradient and its moments"),
        parameter("lr", "l", "0.001", real_from(0), "the learning rate"),
        parameter("beta1", "1", "0.9", real_from(0, below=1), "the decay of the first moment"),
        parameter("beta2", "2", "0.999", real_from(0, below=1), "the decay of the second moment"),
        parameter("eps", "e", "0.00000001", real_from(0), "added to the root of the second moment"),
        parameter("weight_decay", "W", "0", real_from(0), decay_help),
        parameter("step", "", "", optional(integer(1, 2**31 - 1)), "the number of the step; by default that of -i"),
        *own,
        *_AMP_FLAGS,
        layer.threaded_flag("M"),
        *layer.running_flags(),
    )


def parsed(kind: type[Optimiser], base_arg: str, dtype: DType, values: Values, **own: Any) -> Parsed:
    (pass_name,), amp = layer.passes(kind.op, values, has_backward=False), "amp" in base_arg
    numbers = {name: values[name] for name in ("lr", "beta1", "beta2", "eps", "weight_decay")}
    scaling: dict[str, Any] = {"scale": values["scale"] if amp else 1, "found_inf": amp and bool(values["found_inf"])}
    step = values["step"] or values[ITER.long]
    problem = kind(dtype, pass_name, values["dims"].lengths, amp, step=step, **numbers, **scaling, **own)
    idle = (flag for flag in _AMP_FLAGS if not amp and values[flag.long] != flag.read(flag.default))
    return Parsed((problem,), tuple(f"Note: {flag} has no effect without amp." for flag in idle))


def log_form(own_flags: str) -> LogForm:
    unlogged = left_out("the step, and with AMP the scale and found_inf", "the driver's defaults")
    return LogForm(f"-d -l -1 -2 -e -W {own_flags}", repairs=[unlogged, rounded("-l", "-1", "-2", "-e", "-W")])


DRIVER_FORM = DriverForm(spellings=lambda problem: [problem.command.replace("--step", ITER.token)])
