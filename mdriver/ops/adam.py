"""Adam and AdamW as PyTorch defines them."""

import math
from dataclasses import dataclass

from mdriver.core.flags import ANY_INTEGER, Values, parameter
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.ops.lib import optimiser
from mdriver.ops.lib.optimiser import Optimiser, Update


@dataclass(frozen=True, kw_only=True)
class Adam(Optimiser):
    op = "adam"
    decoupled: bool  # AdamW
    amsgrad: bool
    maximize: bool

    @property
    def name(self) -> str:
        return "amp" * self.amp + "adam" + "w" * self.decoupled

    @property
    def update(self) -> Update:
        first, second = self.bias_corrections
        return Update(
            sign=-1 if self.maximize else 1,
            penalty=0 if self.decoupled else self.weight_decay,
            keep=1 - self.lr * self.weight_decay * self.decoupled,
            step_size=self.lr * math.sqrt(second) / first,
            eps=self.eps * math.sqrt(second),
        )

    def own_words(self) -> str:
        return f"-a {self.amsgrad:d} -m {self.maximize:d}"


BASE_ARGS = optimiser.base_args("adam", "adamw", "ampadam", "ampadamw")
FLAGS = optimiser.flag_table(
    "adam adds this multiple of the parameter to the gradient; adamw shrinks the parameter",
    parameter("amsgrad", "a", "0", ANY_INTEGER, "other than 0 divides by the running maximum of the second moment"),
    parameter("maximize", "m", "0", ANY_INTEGER, "other than 0 negates the gradient"),
)


def parse(base_arg: str, values: Values) -> Parsed:
    switches = {name: bool(values[name]) for name in ("amsgrad", "maximize")}
    return optimiser.parsed(Adam, base_arg, BASE_ARGS[base_arg], values, decoupled="adamw" in base_arg, **switches)


OP = Op(Adam.op, BASE_ARGS, FLAGS, parse, [FORWARD], optimiser.log_form("-a -m"), driver_form=optimiser.DRIVER_FORM)
