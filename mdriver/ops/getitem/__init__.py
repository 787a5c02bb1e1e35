"""getitem's flags, which must agree with each other."""

import math
import re

from mdriver.base.errors import UsageError
from mdriver.core.flags import FlagTable, Values, integer, parameter, size_flag
from mdriver.core.log_form import LogForm
from mdriver.core.op import BACKWARD, Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm
from mdriver.core.tensor import FP32, INT32
from mdriver.ops.getitem import logged
from mdriver.ops.getitem.problem import MOST_INDEXED, Getitem, Slice
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import joined, read_descriptor
from mdriver.ops.lib.shapes import Shape, shape_flag


def _read_index_shapes(text: str) -> list[Shape]:
    return [read_descriptor(part, "128 or 128,128").lengths for part in text.split(",")]


def _read_slices(text: str) -> tuple[Slice, ...]:
    parts = text.split(",") if text else []
    if not all(re.fullmatch(r"[0-9]{1,19}(x[0-9]{1,19}){3}", part) for part in parts):
        raise ValueError("AXISxSTARTxENDxSTEP, as in 1x0x64x2, or several of those joined by commas")
    slices = tuple(Slice(*map(int, part.split("x"))) for part in parts)
    if not all(one.step for one in slices):
        raise ValueError("slices whose step is at least 1")
    return slices


BASE_ARGS = layer.logged_base_args(Getitem.op, bf16_suffix="f16")
FLAGS = FlagTable(
    parameter("forw", "F", "0", integer(0, 3), "0 or 2 backward; there is no forward pass"),
    shape_flag("doutput", "O", "128x128", "the shape of dy"),
    size_flag("indexs", "D", "128", _read_index_shapes, "the shapes of the index tensors, joined by commas"),
    shape_flag("dinput", "N", "128x128", "the shape of dx"),
    parameter("indexcount", "1", "1", integer(0), "the number of shapes in -D"),
    parameter("dimcount", "2", "1", integer(0), "the number of axes in -3"),
    parameter("dims", "3", "0", layer.integer_list(0), "the axis of dx for each index tensor, joined by commas"),
    parameter("slicecount", "4", "0", integer(0), "the number of slices in -5"),
    size_flag("slices", "5", "", _read_slices, "slices of dx, each AXISxSTARTxENDxSTEP, joined by commas", least=0),
    size_flag(
        "offset", "6", "0", integer(0), "so many indices of the first axis of dx are skipped, after the slices", least=0
    ),
    *layer.running_flags(),
)
_COUNTED = {"indexcount": "indexs", "dimcount": "dims", "slicecount": "slices"}


def parse(base_arg: str, values: Values) -> Parsed:
    if values["forw"] == 1:
        raise UsageError("-F 1 selects nothing: getitem has no forward pass")
    for count, listed in _COUNTED.items():
        if count in values.given and values[count] != len(values[listed]):
            raise UsageError(f"{FLAGS[count]} is {values[count]}, but {FLAGS[listed]} lists {len(values[listed])}")
    shape = values["dinput"].lengths
    if max(shape) > INT32.largest:
        raise UsageError(f"{FLAGS['dinput']} may have no axis longer than {INT32.largest}, since indices are int32")
    _check_axes(shape, values)
    problem = Getitem(
        BASE_ARGS[base_arg], "bwd", shape, values["dims"], _count(values), values["slices"], values["offset"]
    )
    if not all(problem.view):
        culprits = (str(FLAGS[name]) for name in ("slices", "offset") if values[name])
        raise UsageError(f"nothing of -N {joined(shape)} is left after {' and '.join(culprits)}")
    if (dy_shape := values["doutput"].lengths) != problem.dy_shape:
        raise UsageError(
            f"{FLAGS['doutput']} must be {joined(problem.dy_shape)}, not {joined(dy_shape)}: that is "
            f"-N {joined(shape)}, after any slices, with the {problem.count} indices of -D in place of the axes of -3"
        )
    return Parsed((problem,))


def _check_axes(shape: Shape, values: Values) -> None:
    for name, axes in (("dims", values["dims"]), ("slices", [one.axis for one in values["slices"]])):
        if max(axes, default=0) >= len(shape):
            raise UsageError(
                f"{FLAGS[name]} names axis {max(axes)}, but the last of -N {joined(shape)} is {len(shape) - 1}"
            )
    first, *_ = axes = values["dims"]
    if axes != tuple(range(first, first + len(axes))) or len(axes) > MOST_INDEXED:
        raise UsageError(f"{FLAGS['dims']} must name up to {MOST_INDEXED} adjacent axes in ascending order, as in 1,2")


def _count(values: Values) -> int:
    counts, flag = [math.prod(shape) for shape in values["indexs"]], FLAGS["indexs"]
    if len(counts) != len(values["dims"]):
        raise UsageError(
            f"{flag} lists {len(counts)} and {FLAGS['dims']} {len(values['dims'])}, but each tensor has one axis"
        )
    if len(set(counts)) > 1:
        raise UsageError(f"the tensors of {flag} must have equally many indices, not {' and '.join(map(str, counts))}")
    return int(counts[0])


def _dependent_flags(values: Values) -> dict[str, str]:
    shape, axes, slices = values["dinput"].lengths, values["dims"], values["slices"]
    count = math.prod(values["indexs"][0])
    _check_axes(shape, values)
    dy_shape = Getitem(FP32, "bwd", shape, axes, count, slices, values["offset"]).dy_shape
    counts = {"indexcount": str(len(axes)), "dimcount": str(len(axes)), "slicecount": str(len(slices))}
    return {"doutput": joined(dy_shape), "indexs": ",".join([str(count)] * len(axes)), **counts}


def _with_batch(values: Values, count: str) -> dict[str, str]:
    """It is the number of indices, which dy has in place of the first axis that they index."""
    lengths = list(map(str, values["doutput"].lengths))
    lengths[values["dims"][0] : values["dims"][0] + 1] = [count]
    return {"indexs": ",".join([count] * len(values["indexs"])), "doutput": "x".join(lengths)}


_LOG_FORM = LogForm("-O -D -N -F", rewritten=logged.rewritten)
_SWEEP_FORM = SweepForm(_with_batch)
OP = Op(
    Getitem.op, BASE_ARGS, FLAGS, parse, [BACKWARD], _LOG_FORM, dependent_flags=_dependent_flags, sweep_form=_SWEEP_FORM
)
