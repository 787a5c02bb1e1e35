"""Fused inference: from its flags to its problem."""

from dataclasses import replace

from mdriver.base.errors import UnsupportedError, UsageError
from mdriver.core.flags import Values
from mdriver.core.op import FORWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, at_rank, whole_flag
from mdriver.ops import conv
from mdriver.ops.cbainfer.flags import BASE_ARGS, CONV_FLAGS, FILTER_FLAGS, FLAGS, LOGGED_LAYOUT
from mdriver.ops.cbainfer.logged import LOG_FORM
from mdriver.ops.cbainfer.problem import MODES, Fusion, Inference, Stages
from mdriver.ops.conv.flags import LAYOUT_FLAGS
from mdriver.ops.conv.layouts import LAYOUTS, default_layout
from mdriver.ops.conv.validation import check_range, misfit
from mdriver.ops.lib import layer
from mdriver.ops.lib.activation import Activation, Kind
from mdriver.ops.lib.epilogue import Epilogue, Norm

__all__ = ["OP", "Fusion"]


def parse(base_arg: str, values: Values) -> Parsed:
    notes: list[str] = []
    mode, suffix = _mode(values), layer.SUFFIXES[BASE_ARGS[base_arg]]
    stages = MODES[mode]
    if values["spatial_dim"] not in (2, 3):
        notes += [f"Note: --spatial_dim {values['spatial_dim']} counts as 2, as in the original."]
    values = _changed(values, spatial_dim=3 if values["spatial_dim"] == 3 else 2)
    if not stages.Convolution:
        values = _as_logged(values, notes)
    epilogue = _epilogue(stages, values)
    core = _convolution if stages.Convolution else _inference
    problem = Fusion(mode, core(suffix, epilogue, values, notes))
    return Parsed((problem,), (*notes, *_idle_flags(problem, values), *_hidden_stages(epilogue.activation)))


def _changed(values: Values, **changes: object) -> Values:
    changed = Values({**values, **changes})
    changed.given, changed.environment = values.given, values.environment
    return changed


def _mode(values: Values) -> int:
    old = values["fusion_mode_2024"]
    letter, mode = ("J", values["fusion_mode"]) if old is None else ("F", old)
    if "fusion_mode" in values.given and mode != values["fusion_mode"]:
        raise UsageError(f"-J {values['fusion_mode']} and -F {old} ask for different fusion modes: give one of them")
    if not 0 <= mode < len(MODES):
        raise UsageError(f"Fusion mode out of range: -{letter} {mode} must be from 0 to {len(MODES) - 1}")
    return int(mode)


def _as_logged(values: Values, notes: list[str]) -> Values:
    """Logs write mode 2 with bnorm's letters. Only a line that the original would refuse is read so."""
    logged = values["in_layout"] == LOGGED_LAYOUT
    if logged:
        values = _changed(values, in_layout="")
    if logged and "bnMode" not in values.given and values["activMode"] in (0, 1):
        notes += ["Note: with a log's -I 0, -m is the bnorm mode. Logs leave out the activation: relu is assumed."]
        values = _changed(values, bnMode=values["activMode"], activMode=Kind.RELU)
    if (depth := values["dot_graph"]) and (logged or values["fusion_mode_2024"] is not None):
        if not (depth.isascii() and depth.isdecimal() and len(depth) < 20 and int(depth)):
            raise UsageError(f"-D is the depth in a logged line of mode 2, and must be 1 or more, not {depth!r}")
        values = _changed(values, spatial_dim=3, in_d=int(depth), dot_graph="")
    return values


def _with_layout(values: Values, layout: str) -> dict[str, str]:
    """What a log's -I 0 implies is then spelt out."""
    meant = _as_logged(values, []) if values["in_layout"] == LOGGED_LAYOUT else values
    implied = (name for name in ("bnMode", "activMode", "spatial_dim", "in_d") if meant[name] != values[name])
    layouts = dict.fromkeys(LAYOUT_FLAGS, at_rank(layout, meant["spatial_dim"] == 3))
    return layouts | {name: f"{meant[name]:d}" for name in implied}


def _epilogue(stages: Stages, values: Values) -> Epilogue:
    if values["bnMode"] not in (0, 1):
        raise UsageError(f"Incorrect Batch Normalization Mode: -M {values['bnMode']}; 0 is per-activation, 1 spatial")
    norm = (Norm.BY_FEATURE, Norm.BY_CHANNEL)[values["bnMode"]] if stages.BatchNorm else Norm.NONE
    activation = Activation.of(
        values["activMode"] * stages.Activation, *(values[n] for n in ("alpha", "beta", "gamma"))
    )
    return Epilogue(stages.Bias, norm, activation)


def _convolution(suffix: str, epilogue: Epilogue, values: Values, notes: list[str]) -> conv.Conv:
    if values["in_layout"] == LOGGED_LAYOUT:
        raise UsageError("-I 0 is no layout: only logged lines of fusion mode 2 have it")
    shared = {name: values[name] for name in (*CONV_FLAGS, "spatial_dim", "in_layout")}
    shared["pad_mode"] = "default" if values["pad_mode"] == "conv" else values["pad_mode"]
    plain = conv.described(f"conv{suffix}", _changed(conv.FLAGS.read([], {})[0], **shared), notes)
    return replace(plain, tf32=False, epilogue=epilogue)


def _inference(suffix: str, epilogue: Epilogue, values: Values, notes: list[str]) -> Inference:
    rank = values["spatial_dim"]
    names = ("batchsize", "in_channels", *("in_d", "in_h", "in_w")[-rank:])
    for name in names:
        check_range(values[name], 1, f"{FLAGS[name].token} {values[name]}")
    layout = values["in_layout"] or default_layout(rank)
    if layout not in LAYOUTS:
        raise UnsupportedError(f"fusion mode 2 has the layouts {', '.join(LAYOUTS)}, and not {layout}")
    for name in ("in_layout", "out_layout"):
        if values[name] and len(values[name]) != rank + 2:
            raise misfit(values[name], rank, f"--{name} {values[name]}", f"--spatial_dim {rank}")
    if values["out_layout"] not in ("", layout):
        raise UnsupportedError(f"fusion mode 2 keeps the layout, and x is {layout} while y is {values['out_layout']}")
    if not values["out_layout"] and layout != default_layout(rank):
        notes += [f"Note: fusion mode 2 keeps the layout, so y is {layout} too."]
    return Inference(
        base_arg=f"bnorm{suffix}",
        pass_name="infer",
        shape=tuple(values[name] for name in names),
        channels_last=layout.endswith("C"),
        images_last=layout.endswith("N"),
        spatial=epilogue.norm is Norm.BY_CHANNEL,
        saved=False,
        running=True,
        inverse_variance=False,
        ping_pong=False,
        activation=epilogue.activation,
    )


def _idle_flags(problem: Fusion, values: Values) -> list[str]:
    stages = problem.stages
    names = [*FILTER_FLAGS, "pad_mode"] * (not stages.Convolution) + ["bnMode"] * (not stages.BatchNorm)
    names += ["activMode", "alpha", "beta", "gamma"] * (not stages.Activation)
    idle = [FLAGS[name].token for name in names if values[name] != FLAGS[name].read(FLAGS[name].default)]
    notes = [f"Note: fusion mode {problem.mode} has no use for {', '.join(idle)}."] * bool(idle)
    return notes + [f"Note: {FLAGS['dot_graph']} has no effect, as in the original."] * bool(values["dot_graph"])


def _hidden_stages(act: Activation) -> list[str]:
    """The original's default parameters make three of the activations constant."""
    constant = {
        Kind.TANH: act.alpha * act.beta == 0,
        Kind.POWER: act.beta == 0,
        Kind.CLIPPED_RELU: act.alpha <= 0,
        Kind.CLAMP: act.alpha >= act.beta,
    }
    note = "Note: with this -A and -B the activation is constant, so y cannot show the stages before it."
    return [note] * constant.get(act.kind, False)


_SWEEP_FORM = SweepForm(whole_flag("batchsize"), _with_layout)
OP = Op(
    Fusion.op,
    BASE_ARGS,
    FLAGS,
    parse,
    [FORWARD],
    LOG_FORM,
    unsupported=("CBAInferint8", "CAInferint8"),
    sweep_form=_SWEEP_FORM,
)
