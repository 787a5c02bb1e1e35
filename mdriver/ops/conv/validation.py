"""What makes a convolution impossible, for the command line and for Python alike."""

from collections.abc import Callable
from typing import Protocol

from mdriver.base.errors import UnsupportedError, UsageError
from mdriver.core.tensor import INT8
from mdriver.ops.conv.layouts import default_layout
from mdriver.ops.conv.problem import Axis, Conv

LARGEST = 2**31 - 1  # of any one length, as in the original. Their products may be larger


class Wording(Protocol):
    def __call__(self, field: str, index: int = 0, /) -> str:
        """How the user gave a field of a Conv or an Axis, with its value. `index` is an axis, or one of x, w and y."""


def validate(conv: Conv, given: Wording) -> None:
    for field in ("batch", "in_channels", "out_channels", "groups"):
        check_range(getattr(conv, field), 1, given(field))
    for field in ("in_channels", "out_channels"):
        if getattr(conv, field) % conv.groups:
            raise UsageError(
                f"the groups must divide the channels, and {given('groups')} does not divide {given(field)}"
            )
    for index, axis in enumerate(conv.axes):
        _check_axis(axis, conv.transposed, lambda field, index=index: given(field, index))  # type: ignore[misc]
    for index, layout in enumerate(conv.layouts):
        if len(layout) != len(conv.axes) + 2:
            raise misfit(layout, len(conv.axes), given("layouts", index), given("axes"))
    if conv.vector > 1:
        _check_vectors(conv, given)
    if conv.dtype == INT8 and any(conv.casts):
        raise UnsupportedError(f"int8 data cannot be cast: {given('casts', list(map(bool, conv.casts)).index(True))}")


def misfit(layout: str, rank: int, layout_words: str, rank_words: str) -> UsageError:
    usual = default_layout(rank)
    meant = f"N{usual[2:]}C" if layout.endswith("C") else usual
    return UsageError(f"{layout_words} does not fit {rank_words}; did you mean {meant}?")


def check_range(value: int, least: int, words: str) -> None:
    if not least <= value <= LARGEST:
        raise UsageError(f"{words}: it must be from {least} to {LARGEST}")


def _check_axis(axis: Axis, transposed: bool, given: Callable[[str], str]) -> None:
    for field, value in axis._asdict().items():
        check_range(value, 0 if field.endswith("pad") else 1, given(field))
    taps = f"{given('filter')} with {given('dilation')}"
    if axis.output_pad >= axis.stride:
        raise UsageError(
            f"output padding must be below the stride, and {given('output_pad')} is not below {given('stride')}"
        )
    if transposed and axis.transposed_output < 1:
        raise UsageError(
            f"the padding leaves no output: {given('pad')} takes {2 * axis.pad} of the "
            f"{axis.transposed_output + 2 * axis.pad} elements that {given('size')}, {given('stride')} and {taps} give"
        )
    padded = (axis.transposed_output if transposed else axis.size) + 2 * axis.pad
    if axis.reach > padded:
        raise UsageError(
            f"the filter is larger than the padded input: {taps} spans {axis.reach} elements, "
            f"and {given('size')} with {given('pad')} has {padded}"
        )
    if padded > LARGEST:
        causes = ", ".join(map(given, ("size", "pad", *(("stride", "filter", "dilation") if transposed else ()))))
        raise UsageError(f"{causes}: with its padding this axis has {padded} elements, and the most is {LARGEST}")


def _check_vectors(conv: Conv, given: Wording) -> None:
    for index, name in enumerate("xwy"):
        allowed = ("NCHW", "CHWN") if name == "w" else ("NCHW",)
        if conv.layouts[index] not in allowed:
            other = given("axes") if len(conv.axes) == 3 else given("layouts", index)
            raise UsageError(f"{given('vector')} needs {name} in {' or '.join(allowed)}, which {other} rules out")
    for name, field in (("x", "in_channels"), ("y", "out_channels")):
        if conv.tensor(name).shape[1] % conv.vector:
            raise UsageError(f"vectors must be whole, and {given('vector')} does not divide {given(field)}")
    if (channels := conv.tensor("w").shape[1]) % conv.vector:
        raise UsageError(
            f"vectors must be whole, and {given('vector')} does not divide the filter's {channels} channels "
            f"that {given('groups')} leaves"
        )
