"""AdamW as Hugging Face's transformers defined it: eps has no bias correction, and the decay follows the update."""

import math
from dataclasses import dataclass

from mdriver.core.flags import ANY_INTEGER, Values, parameter
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.ops.lib import optimiser
from mdriver.ops.lib.optimiser import Optimiser, Update


@dataclass(frozen=True)
class TransformersAdamW(Optimiser):
    op = "transformersadamw"
    correct_bias: bool

    @property
    def name(self) -> str:
        return f"transformers{'amp' * self.amp}adamw"

    @property
    def update(self) -> Update:
        first, second = self.bias_corrections if self.correct_bias else (1, 1)
        keep = 1 - self.lr * self.weight_decay
        return Update(sign=1, penalty=0, keep=keep, step_size=keep * self.lr * math.sqrt(second) / first, eps=self.eps)

    def own_words(self) -> str:
        return f"-c {self.correct_bias:d}"


BASE_ARGS = optimiser.base_args("transformersadamw", "transformersampadamw")
FLAGS = optimiser.flag_table(
    "shrinks the parameter after the update",
    parameter("correct_bias", "c", "1", ANY_INTEGER, "other than 0 applies the bias correction to the step size"),
)


def parse(base_arg: str, values: Values) -> Parsed:
    correct_bias = bool(values["correct_bias"])
    return optimiser.parsed(TransformersAdamW, base_arg, BASE_ARGS[base_arg], values, correct_bias=correct_bias)


OP = Op(
    TransformersAdamW.op,
    BASE_ARGS,
    FLAGS,
    parse,
    [FORWARD],
    optimiser.log_form("-c"),
    shares="adam",
    driver_form=optimiser.DRIVER_FORM,
)
