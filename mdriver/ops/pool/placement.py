"""Where a tensor's elements lie in memory, in a form that is equal wherever they lie alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import Flag
from mdriver.core.tensor import DType, Role, Tensor
from mdriver.ops.lib.descriptor import Descriptor, joined

_LETTERS = {4: "NCHW", 5: "NCDHW"}


@dataclass(frozen=True)
class Placement:
    order: tuple[int, ...]  # the axes, slowest first
    gapped_strides: tuple[int, ...] = ()

    def __str__(self) -> str:
        return joined(self.gapped_strides) or self.layout

    @property
    def layout(self) -> str:
        return "".join(_LETTERS[len(self.order)][axis] for axis in self.order)

    def dense(self, shape: Sequence[int]) -> "Placement":
        """For another tensor, in the same order."""
        return Placement(_usual_order(self.order, shape))

    def tensor(self, name: str, role: Role, dtype: DType, shape: tuple[int, ...]) -> Tensor:
        return Tensor(name, role, dtype, shape, order=self.order, gapped_strides=self.gapped_strides)


def channels_first(rank: int) -> Placement:
    return Placement(tuple(range(rank)))


def placement_of(descriptor: Descriptor, flag: Flag, default: Placement) -> Placement:
    shape = descriptor.lengths
    letters = _LETTERS[len(shape)]
    if descriptor.strides:
        return _from_strides(shape, descriptor.strides, flag)
    if not descriptor.layout:
        return default
    if sorted(descriptor.layout) != sorted(letters):
        raise UsageError(f"{flag}: the layout {descriptor.suffix} must have the letters of {letters}, in any order")
    return Placement(_usual_order([letters.index(letter) for letter in descriptor.layout], shape))


def _usual_order(order: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """An axis of length 1 can stand anywhere. So this is channels first or channels last, if either is the same."""
    first, last = tuple(range(len(shape))), (0, *range(2, len(shape)), 1)
    long = [axis for axis in order if shape[axis] > 1]
    usual = (other for other in (first, last) if [axis for axis in other if shape[axis] > 1] == long)
    return next(usual, (*(axis for axis in first if shape[axis] == 1), *long))


def _from_strides(shape: tuple[int, ...], given: tuple[int, ...], flag: Flag) -> Placement:
    order = _usual_order(sorted(range(len(shape)), key=lambda axis: -given[axis]), shape)
    strides, extent, dense = list(given), 1, True
    for axis in reversed(order):
        if shape[axis] == 1:
            strides[axis] = extent
        elif strides[axis] < extent:
            raise UsageError(
                f"{flag}: the strides {joined(given)} make elements overlap or interleave: "
                f"that of {_LETTERS[len(shape)][axis]} must be at least {extent}"
            )
        dense &= strides[axis] == extent
        extent += (shape[axis] - 1) * strides[axis]
    return Placement(order, () if dense else tuple(strides))
