"""A fusion: a convolution or a batch norm, with the stages that follow it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from mdriver.core.flags import real_text
from mdriver.core.problem import matrix_type
from mdriver.core.tensor import Role, Tensor
from mdriver.ops.bnorm import BatchNorm, View
from mdriver.ops.conv.layouts import default_layout, memory_order
from mdriver.ops.conv.problem import Conv
from mdriver.ops.lib import layer
from mdriver.ops.lib.epilogue import EPSILON, Epilogue, Norm


class Stages(NamedTuple):
    """By the original's names."""

    Convolution: bool = True
    Bias: bool = True
    BatchNorm: bool = True
    Activation: bool = True


MODES = (
    Stages(),
    Stages(Bias=False),
    Stages(Convolution=False, Bias=False),
    Stages(Bias=False, Activation=False),
    Stages(BatchNorm=False),
    Stages(Bias=False, BatchNorm=False),
    Stages(BatchNorm=False, Activation=False),
)


@dataclass(frozen=True)
class Inference(BatchNorm):
    """bnorm from given statistics, with the fusion's eps and its one further layout."""

    images_last: bool = False

    epsilon = EPSILON

    @property
    def epilogue(self) -> Epilogue:
        return Epilogue(norm=Norm.BY_CHANNEL if self.spatial else Norm.BY_FEATURE, activation=self.activation)

    @property
    def layout(self) -> str:
        return "CHWN" if self.images_last else super().layout

    @property
    def view(self) -> View:
        view = super().view
        return View(1, view.channels, view.values) if self.images_last else view

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        x = Tensor("x", Role.INPUT, self.types.data, self.shape, order=memory_order(self.layout))
        return x, *self.epilogue.tensors(x), replace(x, name="y", role=Role.OUTPUT)


@dataclass(frozen=True)
class Fusion:
    mode: int
    core: Conv | Inference  # the problem of the kernels that run it

    op = "CBAInfer"
    pass_name = "fwd"

    @property
    def stages(self) -> Stages:
        return MODES[self.mode]

    @property
    def name(self) -> str:
        return "+".join(name for name, present in self.stages._asdict().items() if present)

    @property
    def epilogue(self) -> Epilogue:
        return self.core.epilogue

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.core.tensors

    @property
    def y(self) -> Tensor:
        return self.tensors[-1]

    @property
    def terms(self) -> int:
        return self.core.terms

    @property
    def flops(self) -> int:
        return self.core.flops

    @property
    def matrix_type(self) -> str | None:
        return matrix_type(self.core)

    @property
    def base_arg(self) -> str:
        return self.op + layer.SUFFIXES[self.y.dtype]

    @property
    def family(self) -> str:
        return self.core.family.replace(self.core.base_arg, self.base_arg, 1)

    @property
    def command(self) -> str:
        activation = self.epilogue.activation
        words = [self.base_arg, f"-J {self.mode}", *self._shape_words()]
        words += [f"-M {self.epilogue.norm is Norm.BY_CHANNEL:d}"] * self.stages.BatchNorm
        words += [f"-m {activation.kind:d}"] * self.stages.Activation
        words += [f"-{letter} {real_text(value)}" for letter, value in zip("ABG", activation.parameters, strict=False)]
        return " ".join(words)

    def _shape_words(self) -> list[str]:
        if isinstance(self.core, Conv):
            return [*(f"{flag} {value}" for flag, value in self.core.shape_words()), f"-g {self.core.groups}"]
        (images, channels, *depth, height, width), layout = self.core.shape, self.core.layout
        words = layer.nchw_words((images, channels, height, width))
        words += [f"--in_d {length} --spatial_dim 3" for length in depth]
        return words + [f"--in_layout {layout} --out_layout {layout}"] * (layout != default_layout(2 + len(depth)))
