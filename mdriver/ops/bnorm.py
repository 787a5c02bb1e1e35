"""Batch normalisation: its flags and its problem."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.core import flags
from mdriver.core.flags import (
    ANY_INTEGER,
    POSITIVE,
    SWITCH,
    FlagTable,
    Values,
    integer,
    one_of,
    parameter,
    real,
    real_text,
    size_flag,
)
from mdriver.core.log_form import LogForm, Logged, cut_off, rounded
from mdriver.core.op import Op
from mdriver.core.problem import Parsed, Pass
from mdriver.core.sweep_form import SweepForm, layout_flags, whole_flag
from mdriver.core.tensor import BF16, FP16, FP32, DType, Role, Tensor
from mdriver.ops.lib.activation import Activation

EPSILON = 1e-3
MOMENTUM = 0.1  # the batch's weight in the running statistics, on every call
_LAYOUTS = ("NCHW", "NHWC", "NCDHW", "NDHWC")
_PASSES = (
    Pass("train", "-F 1", function="ForwardTraining"),
    Pass("infer", "-F 2", function="ForwardInference"),
    Pass("bwd", "-F 0 -b 1", function="Backward", backward=True),
)


class Types(NamedTuple):
    """Statistics, dscale and dbias are always fp32."""

    data: DType  # x, y
    parameter: DType  # scale, bias
    gradient: DType  # dy, dx


BASE_ARGS = {
    "bnorm": Types(FP32, FP32, FP32),
    "bnormfp16": Types(FP16, FP32, FP16),
    "bnormbfp16": Types(BF16, FP32, BF16),
    "bnormfp16fp32": Types(FP16, FP16, FP32),
    "bnormbfp16fp32": Types(BF16, BF16, FP32),
}

FLAGS = FlagTable(
    parameter("forw", "F", "0", integer(0, 2), "1 training, 2 inference; 0 trains unless --back is 1"),
    parameter("back", "b", "0", SWITCH, "1 runs the backward pass, with --forw 0"),
    size_flag("batchsize", "n", "32", POSITIVE, "N"),
    size_flag("in_channels", "c", "3", POSITIVE, "C"),
    size_flag("in_d", "D", "0", integer(0), "D; 0 gives a 4-D tensor", least=0),
    size_flag("in_h", "H", "32", POSITIVE, "H"),
    size_flag("in_w", "W", "32", POSITIVE, "W"),
    parameter("layout", "L", "", one_of(*_LAYOUTS), "NCHW (default), NHWC; with -D NCDHW, NDHWC"),
    parameter("mode", "m", "0", SWITCH, "0 per-activation, 1 spatial"),
    parameter("logged_mode", "M", "", SWITCH, "--mode, as some logs spell it", alias_of="mode"),
    parameter("save", "s", "0", SWITCH, "1: training stores mean and inverse deviation, backward reads them"),
    parameter("run", "r", "0", SWITCH, "1: training updates running statistics, inference reads them"),
    parameter("inverse_variance", "I", "0", ANY_INTEGER, "1: inference is given 1/sqrt(variance + eps)"),
    parameter("ping_pong_buffers", "Q", "0", SWITCH, "1: old and new running statistics in separate buffers"),
    parameter(
        "activ_mode",
        "f",
        "0",
        integer(0, 10),
        "0 none, 1 logistic, 2 tanh, 3 relu, 4 softplus, 5 abs, 6 power, 7 clipped relu, 8 leaky relu, 9 elu, 10 clamp",
    ),
    parameter("activ_alpha", "x", "1.0", real, "the activation's alpha"),
    parameter("activ_beta", "y", "1.0", real, "the activation's beta"),
    parameter("activ_gamma", "z", "0", real, "the activation's gamma"),
    parameter("alpha", "A", "1.0", real, "no effect", ignored=True),
    parameter("beta", "B", "0.", real, "no effect", ignored=True),
    parameter("printconv", "P", "1", ANY_INTEGER, "no effect", ignored=True),
    flags.ITER,
    flags.VERIFY,
    flags.TIME,
    flags.WALL,
    flags.GRAPH,
    flags.BUFFER_CHECK,
    flags.TUNING,
    flags.CHECK,
)


class View(NamedTuple):
    """x in memory as [rows][channels][inner], with one statistic for each channel. Every layout and mode fits."""

    rows: int
    channels: int
    inner: int

    @property
    def values(self) -> int:
        """M: how many values share a statistic."""
        return self.rows * self.inner


@dataclass(frozen=True)
class BatchNorm:
    base_arg: str
    pass_name: str
    shape: tuple[int, ...]
    channels_last: bool
    spatial: bool
    saved: bool
    running: bool
    inverse_variance: bool
    ping_pong: bool
    activation: Activation

    op = "bnorm"
    epsilon = EPSILON
    momentum = MOMENTUM

    @property
    def types(self) -> Types:
        return BASE_ARGS[self.base_arg]

    @property
    def layout(self) -> str:
        space = "DHW"[5 - len(self.shape) :]
        return f"N{space}C" if self.channels_last else f"NC{space}"

    @property
    def family(self) -> str:
        return f"{self.base_arg} {self.layout}"

    @property
    def view(self) -> View:
        batch, channels, plane = self.shape[0], self.shape[1], math.prod(self.shape[2:])
        if not self.spatial:
            return View(batch, channels * plane, 1)
        return View(batch * plane, channels, 1) if self.channels_last else View(batch, channels, plane)

    @property
    def reduces(self) -> bool:
        """False only for inference from given statistics."""
        return not (self.pass_name == "infer" and self.running)

    @property
    def terms(self) -> int:
        return self.view.values if self.reduces else 0

    @property
    def flops(self) -> int:
        statistics = 3 if self.reduces and not (self.pass_name == "bwd" and self.saved) else 0
        return math.prod(self.shape) * (statistics + (7 if self.pass_name == "bwd" else 2))

    @property
    def command(self) -> str:
        sizes = zip("ncDHW" if len(self.shape) == 5 else "ncHW", self.shape, strict=True)
        words = [self.base_arg, *(f"-{letter} {length}" for letter, length in sizes)]
        words += [f"-m {self.spatial:d}", f"--layout {self.layout}"]
        words += [one.selected_by for one in _PASSES if one.name == self.pass_name]
        switches = {"s": self.saved, "r": self.running, "I": self.inverse_variance, "Q": self.ping_pong}
        words += [f"-{letter} 1" for letter, on in switches.items() if on]
        if self.activation:
            parameters = zip("xyz", self.activation.parameters, strict=False)
            words += [
                f"-f {self.activation.kind:d}",
                *(f"-{letter} {real_text(value)}" for letter, value in parameters),
            ]
        return " ".join(words)

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        statistic_shape = (1, self.shape[1], *(1 if self.spatial else length for length in self.shape[2:]))

        def full(name: str, role: Role, dtype: DType) -> Tensor:
            return Tensor(name, role, dtype, self.shape, self.channels_last)

        def each(name: str, role: Role, dtype: DType = FP32, starts_as: str | None = None) -> Tensor:
            return Tensor(name, role, dtype, statistic_shape, self.channels_last, starts_as)

        read, written, types = Role.INPUT, Role.OUTPUT, self.types
        tensors = [full("x", read, types.data), each("scale", read, types.parameter)]
        if self.pass_name != "bwd" or self.activation:
            tensors += [each("bias", read, types.parameter)]
        if self.running and self.pass_name == "infer":
            tensors += [each("est_mean", read), each("est_inv" if self.inverse_variance else "est_var", read)]
        if self.running and self.pass_name == "train":
            for name in ("running_mean", "running_var"):
                old = f"old_{name}"
                tensors += [each(old, read), each(name, written, starts_as=None if self.ping_pong else old)]
        if self.saved:
            tensors += [
                each(name, read if self.pass_name == "bwd" else written) for name in ("saved_mean", "saved_inv")
            ]
        if self.pass_name != "bwd":
            return (*tensors, full("y", written, types.data))
        gradients = full("dy", read, types.gradient), full("dx", written, types.gradient)
        return (*tensors, *gradients, each("dscale", written), each("dbias", written))


def parse(base_arg: str, values: Values) -> Parsed:
    pass_name = "infer" if values["forw"] == 2 else "bwd" if values["back"] and not values["forw"] else "train"
    depth = (values["in_d"],) if values["in_d"] else ()
    # Each of these passes has only one kind of statistics, which MIOpen up to ROCm 6.4 logs in the other's letter.
    meant, logged = {"bwd": ("save", "run"), "infer": ("run", "save")}.get(pass_name, ("", ""))
    exchanged = bool(logged and values[logged] and meant not in values.given)
    problem = BatchNorm(
        base_arg=base_arg,
        pass_name=pass_name,
        shape=(values["batchsize"], values["in_channels"], *depth, values["in_h"], values["in_w"]),
        channels_last=values["layout"].endswith("C"),
        spatial=bool(values["mode"]),
        saved=bool(values["save"] or exchanged) and pass_name != "infer",
        running=bool(values["run"] or exchanged) and pass_name != "bwd",
        inverse_variance=bool(values["inverse_variance"] and (values["run"] or exchanged)),
        ping_pong=bool(values["ping_pong_buffers"]),
        activation=Activation.of(*(values[f"activ_{name}"] for name in ("mode", "alpha", "beta", "gamma"))),
    )
    _validate(problem, values)
    if exchanged:
        flag, other = FLAGS[meant].token, FLAGS[logged].token
        note = (
            f"Note: {other} 1 counts as {flag} 1 in this pass, as MIOpen up to ROCm 6.4 logs it; {flag} 0 does without."
        )
        return Parsed((problem,), (*_notes(problem, values, exchanged), note), implied=(flag, "1", other, "0"))
    return Parsed((problem,), _notes(problem, values, exchanged))


def _validate(problem: BatchNorm, values: Values) -> None:
    if values["layout"] and values["layout"] != problem.layout:
        depth = f"-D {values['in_d']} makes the tensor 5-D" if values["in_d"] else "without -D the tensor is 4-D"
        raise UsageError(f"--layout {values['layout']} does not fit: {depth}; did you mean {problem.layout}?")
    if values["inverse_variance"] and problem.pass_name != "infer":
        raise UsageError("Inverse variance can only be used with forward inference: -I 1 needs -F 2")
    if problem.ping_pong and not (problem.pass_name == "train" and problem.running):
        raise UsageError("ping-pong buffers hold running statistics in training: -Q 1 needs -F 1 -r 1")
    if problem.terms == 1:
        remedy = "raise -n, -H or -W" if problem.spatial else "raise -n, or use -m 1"
        raise UsageError(f"batch statistics need more than one value each, and this shape gives one: {remedy}")


def _notes(problem: BatchNorm, values: Values, exchanged: bool) -> tuple[str, ...]:
    notes = []
    if values["forw"] and values["back"]:
        notes += ["Warning: Deactivate forward to run backward on Batch Norm.", "Running forward only."]
    if values["save"] and not (problem.saved or exchanged):
        notes += ["Note: -s (--save) has no effect on inference; given statistics are -r 1."]
    if values["run"] and not (problem.running or exchanged):
        notes += ["Note: -r (--run) has no effect on the backward pass; saved statistics are -s 1."]
    if values["inverse_variance"] and not problem.inverse_variance:
        notes += ["Note: -I (--inverse_variance) has no effect without -r 1."]
    return tuple(notes)


def _further_logged_flags(line: Logged) -> str:
    if line.value("--layout") not in (None, *_LAYOUTS):
        raise cut_off("it lacks the end of its layout")
    # Logs have had the layout since they have had -I.
    return "-b " * (not line.has_oldest_prefix) + "--layout" * (line.value("-I") is not None)


def _exchanged_statistics(line: Logged) -> Iterator[str]:
    """MIOpen up to ROCm 6.4 logs -s for -r, and -r for -s. Lines with -I are later, and those without a layout not."""
    given = [flag for flag in ("-s", "-r") if line.value(flag) == "1"]
    if len(given) != 1 or line.value("-I") is not None:
        return
    (flag,), direction = given, line.value("--forw", "-F")
    other = "-r" if flag == "-s" else "-s"
    if direction == "1" and flag == "-s" and line.value("--layout"):  # hardly anyone trains without saving
        yield "MIOpen up to ROCm 6.4 logs -s for -r, and this line does not show its age; assumed saved statistics"
    elif direction == "1" or (direction, flag) in (("0", "-r"), ("2", "-s")):
        line.rename(flag, other)
        yield f"MIOpen up to ROCm 6.4 logs {flag} for {other}; changed {flag} 1 to {other} 1"


_LOG_FORM = LogForm("-n -c -H -W -m --forw", _further_logged_flags, [_exchanged_statistics, rounded("-x", "-y", "-z")])
_SWEEP_FORM = SweepForm(whole_flag("batchsize"), layout_flags("layout", has_depth=lambda values: values["in_d"] > 0))
OP = Op(BatchNorm.op, BASE_ARGS, FLAGS, parse, _PASSES, _LOG_FORM, sweep_form=_SWEEP_FORM)
