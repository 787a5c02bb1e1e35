"""What the ops with one element type and a forward and perhaps a backward pass share: flags, and a problem's basics."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from mdriver.base.errors import UsageError
from mdriver.core import flags
from mdriver.core.flags import ANY_INTEGER, POSITIVE, Flag, Reader, Values, integer, parameter, size_flag
from mdriver.core.tensor import BF16, FP16, FP32, FP64, MOST_AXES, DType, Role, Tensor

SUFFIXES = {FP32: "", FP16: "fp16", BF16: "bfp16", FP64: "fp64"}

BOTH_PASSES = parameter("forw", "F", "0", integer(0, 3), "1 forward, 2 backward, 0 or 3 both")
FORWARD_ONLY = parameter("forw", "F", "1", integer(0, 3), "0 or 1 forward; there is no backward pass")
FORWARD_FIRST = replace(BOTH_PASSES, default="1")
_NCHW = {"batchsize": "n", "in_channels": "c", "in_h": "H", "in_w": "W"}


def base_args(op: str, types: Iterable[DType] = (FP32, FP16, BF16)) -> dict[str, DType]:
    return {op + SUFFIXES[dtype]: dtype for dtype in types}


def logged_base_args(op: str, bf16_suffix: str = SUFFIXES[BF16]) -> dict[str, DType]:
    """With the names that only logs have."""
    return {**base_args(op), f"{op}fp32": FP32, op + bf16_suffix: BF16}


def passes(op: str, values: Values, *, has_backward: bool) -> list[str]:
    names = {1: ["fwd"], 2: ["bwd"]}.get(values["forw"], ["fwd", "bwd"] if has_backward else ["fwd"])
    if "bwd" in names and not has_backward:
        raise UsageError(f"-F 2 selects nothing: {op} has no backward pass")
    return names


def running_flags(iterations: int = 10, taken: str = "") -> tuple[Flag, ...]:
    """Those that mean the same in every op. One whose letter this op has `taken` keeps only its long name."""
    common = (flags.VERIFY, flags.TIME, flags.WALL, flags.GRAPH, flags.BUFFER_CHECK, flags.TUNING, flags.CHECK)
    every = (replace(flags.ITER, default=str(iterations)), *common)
    return tuple(replace(flag, short="") if flag.short in taken else flag for flag in every)


def threaded_flag(letter: str, long: str = "mt") -> Flag:
    meaning = "1 words the verdicts as multi-threaded; --threads sets the threads"
    return Flag(long, letter, "0", ANY_INTEGER, meaning, flags.Purpose.EFFORT)


def nchw_flags(defaults: Sequence[int] = (100, 3, 32, 32)) -> tuple[Flag, ...]:
    named = zip(_NCHW.items(), defaults, strict=True)
    return tuple(size_flag(long, letter, str(default), POSITIVE, letter.upper()) for (long, letter), default in named)


def nchw_shape(values: Values) -> tuple[int, ...]:
    return tuple(values[long] for long in _NCHW)


def nchw_words(shape: Sequence[int]) -> list[str]:
    return [f"-{letter} {length}" for letter, length in zip(_NCHW.values(), shape, strict=True)]


def integer_list(least: int) -> Reader:
    def read(text: str) -> tuple[int, ...]:
        if not re.fullmatch(r"[+-]?[0-9]{1,19}(,[+-]?[0-9]{1,19})*", text):
            raise ValueError("whole numbers joined by commas")
        numbers = tuple(map(int, text.split(",")))
        if len(numbers) > MOST_AXES:
            raise ValueError(f"at most {MOST_AXES} numbers")
        if min(numbers) < least:
            raise ValueError(f"numbers of at least {least}")
        return numbers

    return read


@dataclass(frozen=True)
class Layer:
    """The part of a `Problem` that is the same in each of these ops."""

    op: ClassVar[str]
    dtype: DType
    pass_name: str  # "fwd" or "bwd"

    def words(self) -> Iterable[str]:
        """The flags of the canonical command, but for -F."""
        raise NotImplementedError

    def reads(self, name: str, shape: tuple[int, ...], dtype: DType | None = None) -> Tensor:
        return Tensor(name, Role.INPUT, dtype or self.dtype, shape)

    def writes(self, name: str, shape: tuple[int, ...], dtype: DType | None = None) -> Tensor:
        return Tensor(name, Role.OUTPUT, dtype or self.dtype, shape)

    @property
    def backward(self) -> bool:
        return self.pass_name == "bwd"

    @property
    def base_arg(self) -> str:
        return self.op + SUFFIXES[self.dtype]

    @property
    def family(self) -> str:
        return self.base_arg

    @property
    def command(self) -> str:
        return " ".join([self.base_arg, *self.words(), f"-F {1 + self.backward}"])


def blended(output: Tensor, reads_old_value: bool) -> tuple[Tensor, ...]:
    """An output such as `alpha * result + beta * old`. The checked call starts from the input `old_NAME`."""
    if not reads_old_value:
        return (output,)
    old = replace(output, name=f"old_{output.name}", role=Role.INPUT)
    return old, replace(output, starts_as=old.name)
