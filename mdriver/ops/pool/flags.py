"""The flags of pool. -W, -H and -D are descriptors, but in older logs lengths."""

from pathlib import Path

from mdriver.core.flags import (
    ANY_INTEGER,
    POSITIVE,
    SWITCH,
    Flag,
    FlagTable,
    Purpose,
    input_file,
    integer,
    optional,
    parameter,
    size_flag,
)
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import Descriptor, read_descriptor
from mdriver.ops.pool.problem import INDEX_TYPES

MODES, PAD_MODES = ("max", "avg", "avg_in"), ("default", "same", "valid")
_AXES = {"d": "depth, with 5 axes", "h": "height", "w": "width"}


def _descriptor(text: str) -> Descriptor:
    descriptor = read_descriptor(text, "100x3x32x32")
    if len(descriptor.lengths) not in (4, 5) and not text.isdecimal():
        raise ValueError("a shape of 4 or 5 axes")
    return descriptor


def _for_each_axis(stem: str, letters: str, default: int, least: int, what: str) -> list[Flag]:
    named = zip(_AXES.items(), letters, strict=True)
    return [
        size_flag(f"{stem}_{end}", letter, str(default), integer(least), f"{what} {axis}", least=least)
        for (end, axis), letter in named
    ]


FLAGS = FlagTable(
    size_flag(
        "input", "W", "100x3x32x32,NCHW", _descriptor, "x, as LENGTHS[,LAYOUT|,STRIDES]; a bare number is the width"
    ),
    size_flag("dinput", "D", "", optional(_descriptor), "dx, if it is not laid out as x; a bare number is the depth"),
    size_flag("output", "O", "", optional(_descriptor), "y, if it is not dense and in the order of x"),
    size_flag("doutput", "H", "", optional(_descriptor), "dy, if it is not laid out as y; a bare number is the height"),
    size_flag("batchsize", "n", "", optional(POSITIVE), "in older logs, N"),
    size_flag("in_channels", "c", "", optional(POSITIVE), "in older logs, C"),
    parameter("spatial_dim", "d", "", optional(integer(2, 3)), "in older logs, 3 for a shape with a depth"),
    layer.BOTH_PASSES,
    *_for_each_axis("win", "Zyx", 3, 1, "the window's"),
    *_for_each_axis("pool_stride", "svu", 1, 1, "the step along the"),
    *_for_each_axis("pad", "opq", 0, 0, "padding on both sides of the"),
    parameter("mode", "m", "max", str, "max, avg (padding does not count) or avg_in (it does)"),
    parameter("pad_mode", "z", "default", str, "default (the pad flags), same or valid"),
    parameter(
        "index_position", "M", "0", SWITCH, "the mask's offsets are 0 in the window, 1 in the plane; 1 with 5 axes"
    ),
    parameter("index_type", "I", "miopenIndexUint8", str, f"the mask's type: {', '.join(INDEX_TYPES)}"),
    parameter("store_mask", "", "0", SWITCH, "1 has -F 1 store the positions of the maxima, as -F 0 does"),
    input_file("in_data", "j", "x", "a raw or .npy file to load x from"),
    input_file("out_data", "k", "dy", "a raw or .npy file to load dy from"),
    Flag("dump_root", "l", "", optional(Path), "a folder for raw files of all tensors", Purpose.OUTPUT_FILE),
    parameter("pad_val", "r", "0", ANY_INTEGER, "has no effect", ignored=True),
    parameter("print", "P", "1", ANY_INTEGER, "has no effect", ignored=True),
    layer.threaded_flag("U"),
    *layer.running_flags(),
)
