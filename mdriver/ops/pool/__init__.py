"""Pooling. Its shape comes as descriptors, or as the separate lengths of older logs."""

import math
from collections.abc import Collection, Iterator, Mapping

from mdriver.base.errors import UsageError, suggest
from mdriver.core.driver_form import DriverForm
from mdriver.core.flags import Values
from mdriver.core.log_form import LogForm, Logged, left_out
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.core.sweep_form import SweepForm, at_rank, first_length
from mdriver.ops.lib import layer
from mdriver.ops.lib.descriptor import Descriptor, joined
from mdriver.ops.pool.flags import FLAGS, MODES, PAD_MODES
from mdriver.ops.pool.placement import Placement, channels_first, placement_of
from mdriver.ops.pool.problem import INDEX_NAMES, INDEX_TYPES, Axis, Pool, Positions

__all__ = ["FLAGS", "OP", "Axis", "Pool"]

BASE_ARGS = layer.base_args(Pool.op)
_OLDER = ("batchsize", "in_channels", "spatial_dim")
_CLASHING = ("dinput", "doutput", "input")  # in the older form: depth, height and width
_MOST_CELLS = 2**48  # in a window or a padded plane, so that every offset is exact in float64


def parse(base_arg: str, values: Values) -> Parsed:
    notes: list[str] = []
    mode = _named(values, "mode", MODES, "Incorrect Pooling Mode")
    _named(values, "pad_mode", PAD_MODES, "Incorrect Padding Mode")
    _named(values, "index_type", INDEX_TYPES, "Incorrect Index Data Type")
    given = _descriptors(values, notes)
    shape = given["input"].lengths
    axes = _axes(values, shape[2:], notes)
    pooled_shape = (*shape[:2], *(axis.windows for axis in axes))

    def placement(long: str, lengths: tuple[int, ...], default: Placement) -> Placement:
        descriptor = given.get(long, Descriptor(lengths))
        if descriptor.lengths != lengths:
            raise UsageError(f"{FLAGS[long]} must have the lengths {joined(lengths)}, not {joined(descriptor.lengths)}")
        return placement_of(descriptor, FLAGS[long], default)

    x = placement("input", shape, channels_first(len(shape)))
    y = placement("output", pooled_shape, x.dense(pooled_shape))
    placements = {"fwd": (x, x, y), "bwd": (x, placement("dinput", shape, x), placement("doutput", pooled_shape, y))}
    passes = layer.passes(Pool.op, values, has_backward=True)
    positions = _positions(values, axes, notes) if mode == "max" and ("bwd" in passes or values["store_mask"]) else None
    dtype = BASE_ARGS[base_arg]
    problems = (Pool(dtype, name, shape[0], shape[1], axes, mode, positions, *placements[name]) for name in passes)
    implied = []
    if positions and positions.dtype != INDEX_TYPES[values["index_type"]]:
        implied += ["-I", INDEX_NAMES[positions.dtype]]
    if given["input"].strides and "output" not in given and y != channels_first(len(shape)):
        implied += ["-O", f"{joined(pooled_shape)},{y}"]
    return Parsed(tuple(problems), tuple(notes), tuple(implied))


def _named(values: Values, long: str, names: Collection[str], complaint: str) -> str:
    name: str = values[long]
    if name not in names:
        choices = f"one of {', '.join(names)}, not {name!r}{suggest(name, names)}"
        raise UsageError(f"{complaint}: {FLAGS[long]} must be {choices}")
    return name


def _descriptors(values: Values, notes: list[str]) -> dict[str, Descriptor]:
    """By flag. That of --input is always there."""
    given = {long: values[long] for long in (*_CLASHING, "output") if long in values.given and values[long]}
    bare = {long: given.pop(long).lengths[0] for long in _CLASHING if long in given and len(given[long].lengths) == 1}
    older = [*(long for long in _OLDER if values[long]), *bare]
    if not older:
        return {"input": values["input"], **given}
    if newer := [long for long in given if long != "output"]:
        letters = " ".join(FLAGS[long].token for long in older)
        raise UsageError(f"--{newer[0]} and the older {letters} are two ways to give the shape: use one of them")
    if "dinput" in bare and values["spatial_dim"] == 2:
        notes += ["Note: -D has no effect with -d 2."]
    elif "dinput" in bare and not values["spatial_dim"]:
        notes += ["Note: -D gives a depth, but -d is missing; assuming -d 3."]
    rank = values["spatial_dim"] or 2 + ("dinput" in bare)
    space = [bare.get(long, default) for long, default in zip(_CLASHING, (1, 32, 32), strict=True)]
    return {"input": Descriptor((values["batchsize"] or 100, values["in_channels"] or 3, *space[-rank:])), **given}


def _axes(values: Values, lengths: tuple[int, ...], notes: list[str]) -> tuple[Axis, ...]:
    mode, ends = values["pad_mode"], "dhw"[-len(lengths) :]
    if mode != "default" and any(values[f"pad_{end}"] for end in ends):
        notes += [f"Note: the pad flags have no effect with -z {mode}."]

    def axis(end: str, cells: int) -> Axis:
        size, stride, pad = (values[f"{stem}_{end}"] for stem in ("win", "pool_stride", "pad"))
        if mode == "same":
            return Axis.same(cells, size, stride)
        return Axis.padded(cells, size, stride, pad if mode == "default" else 0)

    axes = tuple(map(axis, ends, lengths))
    if math.prod(max(axis.cells + 2 * axis.pad, axis.size, axis.stride) for axis in axes) > _MOST_CELLS:
        raise UsageError("the padded plane, the window or the stride is too large: together they span over 2^48 cells")
    return axes


def _positions(values: Values, axes: tuple[Axis, ...], notes: list[str]) -> Positions:
    in_plane, asked = len(axes) == 3 or values["index_position"] == 1, INDEX_TYPES[values["index_type"]]
    last = math.prod(axis.cells if in_plane else axis.size for axis in axes) - 1
    dtype = next(dtype for dtype in INDEX_NAMES if dtype.size >= asked.size and dtype.largest >= last)
    if dtype != asked:
        notes += [f"Note: {INDEX_NAMES[asked]} cannot hold offsets up to {last}; using {INDEX_NAMES[dtype]}."]
    return Positions(dtype, in_plane)


def _other_descriptors(values: Values) -> dict[str, str]:
    shape = values["input"].lengths
    pooled = (*shape[:2], *(axis.windows for axis in _axes(values, shape[2:], [])))
    lengths = {"dinput": shape, "output": pooled, "doutput": pooled}
    return {long: f"{joined(lengths[long])},{values[long].suffix}".rstrip(",") for long in lengths if values[long]}


def _with_batch(values: Values, batch: str) -> Mapping[str, str | None]:
    is_older = "x" not in values.texts["input"] or not values.given.isdisjoint(_OLDER)
    return {"batchsize": batch} if is_older else first_length("input", "dinput", "output", "doutput")(values, batch)


def _with_layout(values: Values, layout: str) -> dict[str, str | None]:
    """Only a descriptor has one. The other tensors follow x."""
    shape = _descriptors(values, [])["input"].lengths
    others = dict.fromkeys(long for long in (*_OLDER, *_CLASHING, "output") if long in values.given)
    return others | {"input": f"{joined(shape)},{at_rank(layout, len(shape) == 5)}"}


def _pooling_direction(line: Logged) -> Iterator[str]:
    if line.value("-F") == "0":
        line.change("-F", "2")
        yield "a backward pooling call is logged as -F 0, which would run both passes; changed it to -F 2"


_REPAIRS = (
    _pooling_direction,
    left_out("the padding mode and the layout of y", "the pad flags, and the order of x"),
    left_out("the index type", "the smallest that fits", lambda line: line.value("-m") == "max"),
)
_TIME = "up to ROCm 6.4 at least, the driver prints the time of its last call, not an average"
_LOG_FORM = LogForm("-y -x -p -q -v -u -m -F", repairs=_REPAIRS)
_SWEEP_FORM = SweepForm(_with_batch, _with_layout)
OP = Op(
    Pool.op,
    BASE_ARGS,
    FLAGS,
    parse,
    log_form=_LOG_FORM,
    driver_form=DriverForm(time_note=_TIME),
    dependent_flags=_other_descriptors,
    sweep_form=_SWEEP_FORM,
)
