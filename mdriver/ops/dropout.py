"""y = x keep / (1 - p), and dx = dy keep / (1 - p), where the mask `keep` has a byte for each element."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mdriver.core.flags import (
    ANY_INTEGER,
    SWITCH,
    Flag,
    FlagTable,
    Purpose,
    Values,
    parameter,
    real,
    real_text,
    size_flag,
)
from mdriver.core.log_form import LogForm, Logged, rounded
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, first_length
from mdriver.core.tensor import UINT8, Tensor
from mdriver.ops.lib import layer
from mdriver.ops.lib.elementwise import Elementwise

_MOST_AXES = 5
# About a million elements, for each rank.
_ASSUMED_SHAPES = {"1": "1048576", "2": "1024,1024", "3": "64,128,128", "4": "32,32,32,32", "5": "16,16,16,16,16"}


def probability(text: str) -> float:
    if not 0 <= (value := real(text)) <= 1:
        raise ValueError("from 0 to 1")
    return value


def half_of_seed(text: str) -> int:
    if (value := ANY_INTEGER(text)) >= 2**32:
        raise ValueError(f"at most {2**32 - 1}")
    return int(max(value, 0))


THREADED = Flag("mt", "u", "0", ANY_INTEGER, "accepted; --threads sets the reference's threads", Purpose.EFFORT)
DUMP = Flag(
    "dump_output",
    "o",
    "0",
    ANY_INTEGER,
    "1 writes the inputs and the reference's results as dump_*.bin",
    Purpose.OUTPUT_FILE,
)

BASE_ARGS = layer.base_args("dropout")
FLAGS = FlagTable(
    layer.BOTH_PASSES,
    size_flag("input_dim", "d", "4", layer.integer_list(least=1), "up to five lengths, joined by commas"),
    parameter("dropout", "p", "0.5", probability, "the probability of zeroing an element"),
    parameter("seed_low", "l", "0", half_of_seed, "bits 0 to 31 of the mask's seed; negative counts as 0"),
    parameter("seed_high", "m", "0", half_of_seed, "bits 32 to 63 of the mask's seed; negative counts as 0"),
    parameter("use_mask", "e", "0", SWITCH, "1 supplies a ready-made mask; 0 lets the forward pass draw one"),
    parameter("gen_file", "f", "0", ANY_INTEGER, "no effect", ignored=True),
    DUMP,
    THREADED,
    *layer.running_flags(iterations=1),
)


@dataclass(frozen=True)
class Dropout(Elementwise):
    op = "dropout"
    probability: float
    ready_made: bool  # the mask
    seed: int

    def words(self) -> Iterator[str]:
        yield f"-d {','.join(map(str, self.shape))} -p {real_text(self.probability)} -e {self.ready_made:d}"
        if not self.ready_made:
            yield f"-l {self.seed % 2**32} -m {self.seed // 2**32}"

    @property
    def draws(self) -> bool:
        return not (self.backward or self.ready_made)

    @property
    def source(self) -> str:
        return "dy" if self.backward else "x"

    @property
    def result(self) -> str:
        return "dx" if self.backward else "y"

    @property
    def scale(self) -> float:
        return 1 / (1 - self.probability) if self.probability < 1 else 0.0

    @property
    def threshold(self) -> int:
        """The least 32-bit draw that keeps its element."""
        return math.ceil(self.probability * 2**32)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        mask = replace((self.output if self.draws else self.input)("mask"), dtype=UINT8)
        return self.input(self.source), self.output(self.result), mask


def parse(base_arg: str, values: Values) -> Parsed:
    lengths, ready_made = values["input_dim"], bool(values["use_mask"])
    seed = 0 if ready_made else values["seed_high"] << 32 | values["seed_low"]
    problems = (
        Dropout(BASE_ARGS[base_arg], name, lengths[:_MOST_AXES], values["dropout"], ready_made, seed)
        for name in layer.passes(Dropout.op, values, has_backward=True)
    )
    return Parsed(tuple(problems), ("Only support up to 5D-tensor dropout",) * (len(lengths) > _MOST_AXES))


def _shape_for_rank(line: Logged) -> Iterator[str]:
    if shape := _ASSUMED_SHAPES.get(rank := line.value("-d") or ""):
        line.change("-d", shape)
        yield f"the log gives only the rank of dropout's tensor, -d {rank}; assumed the shape -d {shape}"


_SWEEP_FORM = SweepForm(first_length("input_dim"))
OP = Op(
    Dropout.op,
    BASE_ARGS,
    FLAGS,
    parse,
    log_form=LogForm("-F -d -p", repairs=[_shape_for_rank, rounded("-p")]),
    sweep_form=_SWEEP_FORM,
)
