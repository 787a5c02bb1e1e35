"""An activation on its own: y = act(x), and dx = dy act'(x)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from mdriver.core.flags import FlagTable, Values, integer, parameter, real, real_text
from mdriver.core.log_form import LogForm, Logged, rounded
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import BY_BATCHSIZE
from mdriver.core.tensor import Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.activation import Activation, Kind
from mdriver.ops.lib.elementwise import Elementwise

_KINDS = ", ".join(f"{kind.value} {kind.name.lower().replace('_', ' ')}" for kind in Kind)

BASE_ARGS = layer.base_args("activ")
FLAGS = FlagTable(
    layer.BOTH_PASSES,
    *layer.nchw_flags(),
    parameter("mode", "m", "3", integer(0, len(Kind) - 1), _KINDS),
    parameter("alpha", "A", "1", real, "the parameter a of modes 2 and 6 to 10"),
    parameter("beta", "B", "1", real, "the parameter b of modes 2, 6 and 10"),
    parameter("gamma", "G", "1", real, "the exponent of mode 6"),
    *layer.running_flags(),
)


@dataclass(frozen=True)
class Activ(Elementwise):
    op = "activ"
    activation: Activation

    def words(self) -> Iterator[str]:
        yield from layer.nchw_words(self.shape)
        yield f"-m {self.activation.kind.value}"
        for letter, value in zip("ABG", self.activation.parameters, strict=False):
            yield f"-{letter} {real_text(value)}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        if not self.backward:
            return self.input("x"), self.output("y")
        # y is there for kernels that take the slope from it, as MIOpen's do.
        x = replace(self.input("x"), needed=bool(self.activation))
        return x, replace(self.input("y"), needed=False), self.input("dy"), self.output("dx")


def parse(base_arg: str, values: Values) -> Parsed:
    activation = Activation.of(*(values[name] for name in ("mode", "alpha", "beta", "gamma")))
    passes = layer.passes(Activ.op, values, has_backward=True)
    return Parsed(tuple(Activ(BASE_ARGS[base_arg], name, layer.nchw_shape(values), activation) for name in passes))


def _logged_parameters(line: Logged) -> str:
    return "-A -B -G" if line.value("-m") in ("2", "6", "7", "8", "9", "10") else ""


_LOG_FORM = LogForm("-n -c -H -W -m -F", _logged_parameters, [rounded("-A", "-B", "-G")])
OP = Op(Activ.op, BASE_ARGS, FLAGS, parse, log_form=_LOG_FORM, sweep_form=BY_BATCHSIZE)
