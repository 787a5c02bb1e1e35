"""The base arguments and flags of conv."""

import re
from pathlib import Path

from mdriver.core import flags
from mdriver.core.flags import (
    ANY_INTEGER,
    SWITCH,
    Flag,
    FlagTable,
    Purpose,
    integer,
    optional,
    parameter,
    real,
    size_flag,
)
from mdriver.core.tensor import BF8, BF16, FP8, FP16, FP32, INT8, DType
from mdriver.ops.conv.layouts import layout_reader

BASE_ARGS = {
    "conv": FP32,
    "convfp32": FP32,
    "convfp16": FP16,
    "convbfp16": BF16,
    "convint8": INT8,
    "convfp8": FP8,
    "convbfp8": BF8,
}
CASTS = {dtype.name: dtype for dtype in (FP32, FP16, BF16, FP8, BF8)}

# For x, w and y.
LAYOUT_FLAGS = ("in_layout", "fil_layout", "out_layout")
CAST_FLAGS = ("in_cast_type", "wei_cast_type", "out_cast_type")
# By field of an Axis: the long name's stem, the short names for depth, height and width, the default and the help.
_PER_AXIS = {
    "size": ("in", "!HW", "32", "{} of x"),
    "filter": ("fil", "@yx", "3", "{} of the filter"),
    "pad": ("pad", "$pq", "0", "zeros on each side along the {}"),
    "stride": ("conv_stride", "#uv", "1", "step along the {}"),
    "dilation": ("dilation", "^lj", "1", "spacing of the taps along the {}"),
    "output_pad": ("trans_output_pad", "%YX", "0", "with -m trans, extra {} of y; below the stride"),
}
AXIS_FLAGS = {field: tuple(f"{stem}_{letter}" for letter in "dhw") for field, (stem, *_) in _PER_AXIS.items()}


def _cast(text: str) -> DType | None:
    return CASTS.get(flags.word(*CASTS, "-1")(text))


def _solution(text: str) -> int | str:
    if not text:
        raise ValueError("a solver's id or name, 0 or -1")
    return int(ANY_INTEGER(text)) if re.fullmatch(r"[+-]?[0-9]+", text) else text


_PATH = optional(Path)

# Sizes are checked as a whole, by `validate`: with two spatial axes, the depth flags may hold anything.
FLAGS = FlagTable(
    parameter("forw", "F", "0", ANY_INTEGER, "a sum of 1 forward, 2 data gradient, 4 weight gradient; 0 for all"),
    size_flag("batchsize", "n", "100", ANY_INTEGER, "N"),
    size_flag("in_channels", "c", "3", ANY_INTEGER, "C, the channels of x"),
    size_flag("out_channels", "k", "32", ANY_INTEGER, "K, the channels of y"),
    size_flag("group_count", "g", "1", ANY_INTEGER, "groups, which must divide C and K"),
    parameter("spatial_dim", "_", "2", integer(2, 3), "2 or 3; with 2 the depth flags are ignored"),
    *(
        size_flag(long, short, default, ANY_INTEGER, meaning.format(axis), least=0 if field.endswith("pad") else 1)
        for field, (_, shorts, default, meaning) in _PER_AXIS.items()
        for long, short, axis in zip(AXIS_FLAGS[field], shorts, ("depth", "height", "width"), strict=True)
    ),
    parameter("mode", "m", "conv", flags.word("conv", "trans"), "conv, or trans for a transposed one"),
    parameter("pad_mode", "z", "default", str, "default takes the pad flags, same derives them, valid pads nothing"),
    parameter("bias", "b", "", optional(ANY_INTEGER), "1 adds a bias to y, and computes its gradient"),
    parameter("in_layout", "I", "", layout_reader(), "of x and dx: NCHW (default), NHWC, CHWN; in 3-D NCDHW, NDHWC"),
    parameter("fil_layout", "f", "", layout_reader("N"), "of w and dw, whose first two axes count as N and C"),
    parameter("out_layout", "O", "", layout_reader("C"), "of y and dy"),
    parameter("tensor_vect", "Z", "0", SWITCH, "1 stores the channels of x, w and y in vectors"),
    parameter("vector_length", "L", "1", ANY_INTEGER, "with -Z 1, the channels in a vector: 4 or 8"),
    parameter("in_cast_type", "U", "-1", _cast, f"convert x for the arithmetic: {', '.join(CASTS)}; -1 for none"),
    parameter("wei_cast_type", "R", "-1", _cast, "as -U, for w"),
    parameter("out_cast_type", "T", "-1", _cast, "as -U, for dy"),
    parameter("math_type", "M", "1", SWITCH, "0 permits TF32 products on fp32 data; 1 is strict"),
    parameter("alpha", "", "1", real, "each result is alpha times the formula's"),
    parameter("beta", "", "0", real, "each result gains beta times what its buffer held"),
    Flag(
        "solution",
        "S",
        "-1",
        _solution,
        "-1 Find; without a search: 0 the first solution, or an id or a name",
        Purpose.METHOD,
    ),
    Flag("search", "s", "0", SWITCH, "1 makes Find try every variant of every solver", Purpose.METHOD),
    flags.input_file("in_data", "d", "x", "raw or .npy file that holds x"),
    flags.input_file("weights", "e", "w", "raw or .npy file that holds w"),
    flags.input_file("in_bias", "a", "b", "raw or .npy file that holds the bias"),
    flags.input_file("dout_data", "D", "dy", "raw or .npy file that holds dy"),
    Flag(
        "dump_output",
        "o",
        "0",
        ANY_INTEGER,
        "1 writes inputs, results and references here, as dump_*.bin",
        Purpose.OUTPUT_FILE,
    ),
    Flag("verification_cache", "C", "", _PATH, "folder in which references are kept", Purpose.OUTPUT_FILE),
    flags.CHECK,
    Flag("gpualloc", "G", "0", SWITCH, "1: data in (0, 1] that never leaves the device; needs -V 0", Purpose.METHOD),
    Flag("init_output_nan", "N", "0", SWITCH, "1 fills the result with NaN before every call", Purpose.METHOD),
    Flag(
        "wall",
        "w",
        "0",
        integer(0, 2),
        "with -t 1: 1 prints times on the host's clock, 2 after a warm-up",
        Purpose.EFFORT,
    ),
    parameter("pad_val", "r", "0", ANY_INTEGER, "no effect", ignored=True),
    parameter("printconv", "P", "1", ANY_INTEGER, "no effect", ignored=True),
    flags.ITER,
    flags.VERIFY,
    flags.TIME,
    flags.GRAPH,
    flags.BUFFER_CHECK,
    flags.TUNING,
)
