"""Convolution: from its flags to its passes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from mdriver.base.errors import UnsupportedError, UsageError, suggest
from mdriver.core.environment import Environment, boolean
from mdriver.core.flags import Values
from mdriver.core.op import BACKWARD_DATA, BACKWARD_WEIGHTS, FORWARD, Op
from mdriver.core.problem import Parsed, Pass
from mdriver.core.sweep_form import SweepForm, layout_flags, whole_flag
from mdriver.core.tensor import FP32, INT8, DType
from mdriver.ops.conv.flags import AXIS_FLAGS, BASE_ARGS, CAST_FLAGS, FLAGS, LAYOUT_FLAGS
from mdriver.ops.conv.layouts import default_layout, layout_for_kernels
from mdriver.ops.conv.logged import LOG_FORM
from mdriver.ops.conv.problem import DIRECTION_BITS, Axis, Conv
from mdriver.ops.conv.validation import validate

__all__ = ["BASE_ARGS", "FLAGS", "NO_INT8_BACKWARD", "OP", "Conv", "described", "tf32_by_environment"]

NO_INT8_BACKWARD = "Int8 Backward Convolution is not supported"
_PAD_MODES = ("default", "same", "valid")
_FLAG_OF = {"batch": "batchsize", "groups": "group_count", "axes": "spatial_dim", "vector": "vector_length"}


def parse(base_arg: str, values: Values) -> Parsed:
    notes: list[str] = []
    conv = described(base_arg, values, notes)
    problems = tuple(map(conv.for_pass, _passes(values, conv.dtype, notes)))
    return Parsed(problems, (*notes, *_idle_casts(conv, problems)))


def described(base_arg: str, values: Values, notes: list[str]) -> Conv:
    """The valid convolution that the flags describe, whichever passes they ask for."""
    rank, transposed = values["spatial_dim"], values["mode"] == "trans"
    axes = [Axis(**{field: values[names[at]] for field, names in AXIS_FLAGS.items()}) for at in range(3 - rank, 3)]
    if not transposed and any(axis.output_pad for axis in axes):
        notes += ["Note: output padding has no effect without -m trans."]
        axes = [axis._replace(output_pad=0) for axis in axes]
    if values["group_count"] < 1:
        notes += [f"Note: -g {values['group_count']} counts as -g 1, as in the original."]
    layouts = [values[flag] or default_layout(rank) for flag in LAYOUT_FLAGS]
    conv = Conv(
        base_arg="conv" if BASE_ARGS[base_arg] == FP32 else base_arg,
        batch=values["batchsize"],
        in_channels=values["in_channels"],
        out_channels=values["out_channels"],
        groups=max(1, values["group_count"]),
        axes=_padded(axes, values["pad_mode"], transposed, notes),
        transposed=transposed,
        layouts=tuple(layout.replace("G", "") for layout in layouts),
        vector=_vector_length(values, notes),
        casts=tuple(values[flag] for flag in CAST_FLAGS),
        tf32=tf32_by_environment(values.environment) or values["math_type"] == 0,
        alpha=values["alpha"],
        beta=values["beta"],
    )
    validate(conv, lambda field, index=0: _as_given(conv, values, field, index))
    return replace(conv, layouts=tuple(map(partial(_layout, conv), LAYOUT_FLAGS, "xwy", layouts)))


def tf32_by_environment(environment: Environment) -> bool:
    return True in [environment.get(name, boolean) for name in ("MIOPEN_TF32_OVERRIDE", "NVIDIA_TF32_OVERRIDE")]


def _layout(conv: Conv, flag: str, name: str, given: str) -> str:
    """The groups are the slower part of the filter's first axis, and of the other tensors' channels."""
    axis = "N" if name == "w" else "C"
    if layout := layout_for_kernels(given, conv.tensor(name).shape, conv.groups, axis):
        return layout
    raise UnsupportedError(
        f"--{flag} {given}: mdriver needs the spatial axes together and in order, and G directly ahead of {axis}"
    )


def _padded(axes: list[Axis], mode: str, transposed: bool, notes: list[str]) -> tuple[Axis, ...]:
    def pad(axis: Axis) -> int:
        if mode == "valid" or axis.stride < 1:  # the latter is about to be refused
            return 0
        return max(axis.filter - (axis.size % axis.stride or axis.stride), 0) // 2

    dilated = any(axis.dilation != 1 for axis in axes) and any(axis.filter != 1 for axis in axes)
    if mode not in _PAD_MODES:
        notes += [f"Note: -z {mode!a} counts as -z default, as in the original{suggest(mode, _PAD_MODES) or '.'}"]
    elif mode != "default" and (transposed or dilated):
        notes += [f"Note: -z {mode} has no effect with {'-m trans' if transposed else 'dilation'}, as in the original."]
    elif mode != "default":
        if any(axis.pad not in (0, pad(axis)) for axis in axes):
            notes += [f"Note: -z {mode} replaces the given padding by {'x'.join(str(pad(axis)) for axis in axes)}."]
        return tuple(axis._replace(pad=pad(axis)) for axis in axes)
    return tuple(axes)


def _vector_length(values: Values, notes: list[str]) -> int:
    vectorised, length = values["tensor_vect"], values["vector_length"]
    if vectorised and "vector_length" not in values.given:
        notes += ["Note: -Z 1 without -L, as in old logs: -L 4 is assumed."]
        return 4
    if length not in ((4, 8) if vectorised else (1,)):
        raise UsageError(f"-Z {vectorised} does not go with -L {length}: give -Z 0 -L 1, or -Z 1 with -L 4 or -L 8")
    return int(length)


def _passes(values: Values, dtype: DType, notes: list[str]) -> list[str]:
    mask = values["forw"]
    if not 0 <= mask <= 7:
        fault = "has an unknown bit" if mask & 7 else "selects nothing"
        raise UsageError(f"-F {mask} (--forw) {fault}: add up 1 forward, 2 data gradient, 4 weight gradient; 0 is all")
    forward = ["fwd"] * bool((mask or 7) & 1)
    backward = [name for name in ("bwd", "wrw") if (mask or 7) & DIRECTION_BITS[name]]
    if dtype == INT8 and backward:
        if not forward:
            raise UnsupportedError(f"{NO_INT8_BACKWARD}, so -F {mask} leaves nothing to run")
        notes += [NO_INT8_BACKWARD]
        backward = []
    if values["bias"]:
        return forward + ["bias_fwd"] * bool(forward) + backward + ["bias_bwd"] * bool(backward)
    return forward + backward


def _idle_casts(conv: Conv, problems: tuple[Conv, ...]) -> Iterator[str]:
    for index, (flag, cast) in enumerate(zip(CAST_FLAGS, conv.casts, strict=True)):
        if cast not in (None, conv.dtype) and not any(problem.casts[index] for problem in problems):
            yield f"Note: {FLAGS[flag]} has no effect here: only operands are cast, not the result."


def _as_given(conv: Conv, values: Values, field: str, index: int) -> str:
    if field in AXIS_FLAGS:
        flag, value = FLAGS[AXIS_FLAGS[field][3 - len(conv.axes) + index]], getattr(conv.axes[index], field)
        return f"{flag.token} {value}" + (f" (from -z {values['pad_mode']})" if value != values[flag.long] else "")
    if field == "layouts":
        return f"--{LAYOUT_FLAGS[index]} {conv.layouts[index]}"
    if field == "casts":
        return f"--{CAST_FLAGS[index]} {values[CAST_FLAGS[index]].name}"
    token = FLAGS[_FLAG_OF.get(field, field)].token
    return f"{token} {len(conv.axes) if field == 'axes' else getattr(conv, field)}"


_PASSES = (
    FORWARD,
    BACKWARD_DATA,
    BACKWARD_WEIGHTS,
    Pass("bias_fwd", keyword=" Bias", verified_with="fwd", added_by="-F 1 -b 1"),
    Pass("bias_bwd", keyword=" Bias", backward=True, added_by="-F 4 -b 1"),
)
_SWEEP_FORM = SweepForm(
    whole_flag("batchsize"), layout_flags(*LAYOUT_FLAGS, has_depth=lambda values: values["spatial_dim"] == 3)
)
OP = Op(Conv.op, BASE_ARGS, FLAGS, parse, _PASSES, LOG_FORM, sweep_form=_SWEEP_FORM)
