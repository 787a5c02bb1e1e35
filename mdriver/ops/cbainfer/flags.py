"""The base arguments and flags of CBAInfer."""

from dataclasses import replace

from mdriver.core.flags import ANY_INTEGER, Flag, FlagTable, integer, optional, parameter, real
from mdriver.ops.conv import flags as conv
from mdriver.ops.lib import layer

BASE_ARGS = {**layer.base_args("CBAInfer"), **layer.base_args("CAInfer")}
LOGGED_LAYOUT = "0"  # what logged lines of mode 2 have in -I

# Those that it shares with conv, by long name.
FILTER_FLAGS = (
    "out_channels",
    "group_count",
    *(name for field in ("filter", "pad", "stride", "dilation") for name in conv.AXIS_FLAGS[field]),
    "fil_layout",
)
CONV_FLAGS = ("batchsize", "in_channels", *conv.AXIS_FLAGS["size"], *FILTER_FLAGS, "out_layout", "pad_val")
_DEFAULTS = {"batchsize": "32", "in_d": "1"}

_MODES = (
    "0 conv+bias+bnorm+activ, 1 conv+bnorm+activ, 2 bnorm+activ, 3 conv+bnorm, 4 conv+bias+activ, 5 conv+activ, "
    "6 conv+bias"
)
_ACTIVATIONS = (
    "0 none, 1 logistic, 2 tanh, 3 relu, 4 softplus, 5 abs, 6 power, 7 clipped relu, 8 leaky relu, 9 elu, 10 clamp"
)


def _in_layout(text: str) -> str:
    return text if text == LOGGED_LAYOUT else str(conv.FLAGS["in_layout"].read(text))


def _as_in_conv(name: str) -> Flag:
    flag = conv.FLAGS[name]
    layouts = {"fil_layout": "as -I, for w, whose first two axes count as N and C", "out_layout": "as -I, for y"}
    return replace(flag, default=_DEFAULTS.get(name, flag.default), help=layouts.get(name, flag.help))


FLAGS = FlagTable(
    parameter("fusion_mode", "J", "0", ANY_INTEGER, _MODES),
    parameter("fusion_mode_2024", "F", "", optional(ANY_INTEGER), "-J, as 2024 spells it"),
    *map(_as_in_conv, CONV_FLAGS),
    parameter("spatial_dim", "_", "2", ANY_INTEGER, "2 or 3; with 2 the depth flags are ignored"),
    parameter("pad_mode", "z", "conv", str, "conv takes the pad flags, same derives them, valid pads nothing"),
    parameter("in_layout", "I", "", _in_layout, "of x: NCHW (default), NHWC, CHWN; in 3-D NCDHW (default), NDHWC"),
    parameter("bnMode", "M", "0", ANY_INTEGER, "0 per-activation, 1 spatial"),
    parameter("activMode", "m", "3", integer(0, 10), _ACTIVATIONS),
    parameter("alpha", "A", "1.0", real, "the activation's alpha"),
    parameter("beta", "B", "0.", real, "the activation's beta"),
    parameter("gamma", "G", "1", real, "the activation's gamma"),
    parameter("dot_graph", "D", "", str, "no effect; in logged lines of mode 2 the depth"),
    *layer.running_flags(iterations=1, taken="J"),
)
