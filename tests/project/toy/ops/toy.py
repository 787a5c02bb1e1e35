"""y = x x and z = x + shift; then dx = y dy, from the forward pass's y."""

from dataclasses import dataclass
from pathlib import Path

from mdriver.core.flags import (
    ANY_INTEGER,
    POSITIVE,
    Flag,
    FlagTable,
    Purpose,
    optional,
    parameter,
    real,
    real_text,
    size_flag,
)
from mdriver.core.log_form import LogForm
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.tensor import FP32
from mdriver.ops.lib import layer
from mdriver.ops.lib.elementwise import Elementwise

FLAGS = FlagTable(
    layer.BOTH_PASSES,
    size_flag("length", "n", "100", POSITIVE, "elements"),
    parameter("shift", "s", "1", real, "what z adds to x"),
    Flag("dump_root", "o", "", optional(Path), "a folder for raw files", Purpose.OUTPUT_FILE),
    Flag("careless", "u", "0", ANY_INTEGER, "declares no purpose"),
    *layer.running_flags(),
)


@dataclass(frozen=True)
class Toy(Elementwise):
    op = "toy"
    shift: float

    def words(self):
        yield f"-n {self.count} -s {real_text(self.shift)}"

    @property
    def tensors(self):
        if self.backward:
            return self.input("x"), self.input("y"), self.input("dy"), self.output("dx")
        return self.input("x"), self.output("y"), self.output("z")


def parse(base_arg, values):
    names = layer.passes(Toy.op, values, has_backward=True)
    return Parsed(tuple(Toy(FP32, name, (values["length"],), values["shift"]) for name in names))


def _length_in_bytes(line):
    line.change("-n", str(int(line.value("-n")) // FP32.size))
    yield "the length is logged in bytes"


OP = Op(Toy.op, ["toy"], FLAGS, parse, log_form=LogForm("-n -F", repairs=[_length_in_bytes]))
