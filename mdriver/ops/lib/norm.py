"""The problem that t5layernorm, layernorm, addlayernorm and groupnorm share."""

import math
from dataclasses import dataclass
from functools import cached_property

from mdriver.core.flags import real, real_text
from mdriver.core.tensor import DType, Role, Rows, Tensor
from mdriver.ops.lib.layer import SUFFIXES

DEFAULT_EPSILON = "0.00001"
PLAIN_MODE = {"layernorm": 0, "groupnorm": 0, "addlayernorm": 2, "t5layernorm": 4}  # the next one applies w and b


@dataclass(frozen=True)
class Norm:
    op: str
    dtype: DType  # of every tensor
    pass_name: str
    shape: tuple[int, ...]
    axis: int  # a row is this axis and all later ones; for groupnorm, a group's share of them
    affine: bool
    epsilon: float
    channels_last: bool = False
    groups: int = 0  # groupnorm's

    @property
    def base_arg(self) -> str:
        return self.op + SUFFIXES[self.dtype]

    @property
    def centred(self) -> bool:
        """Whether there are a mean and a bias."""
        return self.op != "t5layernorm"

    @property
    def adds(self) -> bool:
        return self.op == "addlayernorm"

    @property
    def inputs(self) -> int:
        """How many have the shape of x."""
        return 2 if self.adds or self.pass_name == "bwd" else 1

    @property
    def plane(self) -> int:
        """For groupnorm, the elements in a run that shares one weight; else 0."""
        return math.prod(self.shape[2:]) if self.groups else 0

    @property
    def rows(self) -> Rows:
        length = math.prod(self.shape[self.axis :]) // (self.groups or 1)
        stride = self.shape[1] if self.channels_last and self.axis >= 2 and length > 1 else 1
        return Rows(math.prod(self.shape) // (length * stride), length, stride)

    @property
    def layout(self) -> str | None:
        """Only layernorm has one, and only at three ranks."""
        names = {2: ("NW", "NW"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}.get(len(self.shape))
        return names[self.channels_last] if names and self.op == "layernorm" else None

    @property
    def family(self) -> str:
        return f"{self.base_arg} {self.layout}" if self.channels_last else self.base_arg

    @property
    def terms(self) -> int:
        return max(self.rows.length, self.rows.count if self.pass_name == "bwd" else 0)

    @property
    def flops(self) -> int:
        if self.pass_name == "bwd":
            return math.prod(self.shape) * (8 + 4 * self.centred + self.affine)
        return math.prod(self.shape) * (3 + 2 * self.centred + self.adds + self.affine * (1 + self.centred))

    @property
    def command(self) -> str:
        return self.command_with(self._shape_flags())

    @property
    def input_flag(self) -> str:
        return f"--input {'x'.join(map(str, self.shape))}"

    def command_with(self, shape_flags: str) -> str:
        words = [self.base_arg, shape_flags]
        if self.groups:
            words += [f"-g {self.groups}"]
        elif self.centred:
            words += [f"-o {self.axis}"]
        if self.epsilon != real(DEFAULT_EPSILON):
            words += [f"-e {real_text(self.epsilon)}"]
        return " ".join([*words, f"-m {PLAIN_MODE[self.op] + self.affine}", f"-F {1 + (self.pass_name == 'bwd')}"])

    def _shape_flags(self) -> str:
        """Those that today's original takes, wherever it has any for the shape."""
        if not (self.groups or self.layout):
            return self.input_flag
        first, *middle, width = self.shape
        channels, *space = middle or [0]
        depth, height = [0, 0, *space][-2:]
        if self.groups:
            return f"-n {first} -c {channels} -D {depth} -H {height} -W {width}"
        return f"-N {first} -C {channels}{f' -D {depth}' if depth else ''} -H {height} -W {width} -L {self.layout}"

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        """The plain mode is given w and b all the same, so that a kernel which applies them fails."""
        shape, axis, read, written = self.shape, self.axis, Role.INPUT, Role.OUTPUT
        per_row = (shape[0], self.groups) if self.groups else shape[:axis] or (1,)
        per_column = shape[1:2] if self.groups else shape[axis:]
        with_channels = self.channels_last and axis < 2  # whether the channel axis is in a row, or among the rows
        if with_channels:
            per_column = (1,) * axis + per_column

        def full(name: str, role: Role) -> Tensor:
            return Tensor(name, role, self.dtype, shape, self.channels_last)

        def statistics(role: Role) -> list[Tensor]:
            names = ("mean", "rstd") if self.centred else ("rstd",)
            return [Tensor(name, role, self.dtype, per_row, self.channels_last and axis >= 2) for name in names]

        def parameters(role: Role, weight: str, bias: str | None = None) -> list[Tensor]:
            names = (weight, bias) if bias and self.centred else (weight,)
            needed = self.affine or role is written
            return [Tensor(name, role, self.dtype, per_column, with_channels, needed=needed) for name in names]

        if self.pass_name == "bwd":
            inputs = [full("x", read), full("dy", read), *parameters(read, "w"), *statistics(read)]
            return (*inputs, full("dx", written), *parameters(written, "dw", "db"))
        inputs = [full(name, read) for name in ("x", "x2")[: self.inputs]]
        return (*inputs, *parameters(read, "w", "b"), full("y", written), *statistics(written))
