"""The calls in a trace of PyTorch's profiler, as `export_chrome_trace` writes it."""

import bisect
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from mdriver.base.errors import UsageError
from mdriver.capture.calls import Call, Tensor
from mdriver.capture.operators import COMPOSITES, is_idle, plain, translators
from mdriver.ops.lib.shapes import packed_strides

LARGEST_TRACE = 1 << 30  # bytes
_OPERATOR, _MODULE, _BACKWARD = "aten::", "nn.Module: ", "autograd::engine::evaluate_function"
_DTYPES = {"float": "float32", "c10::Half": "float16", "c10::BFloat16": "bfloat16", "double": "float64"}
_LIBRARY_NETWORKS = ("_cudnn_rnn", "miopen_rnn", "mkldnn_rnn_layer")
_NO_TENSORS = ("", "Scalar", "ScalarList", "GenericList")
_HOW_TO_GET_ONE = "profile with record_shapes=True, in PyTorch 2.1 or later"


class _Details(msgspec.Struct, gc=False):
    shapes: msgspec.Raw = msgspec.field(name="Input Dims", default=msgspec.Raw())
    strides: msgspec.Raw = msgspec.field(name="Input Strides", default=msgspec.Raw())
    types: msgspec.Raw = msgspec.field(name="Input type", default=msgspec.Raw())
    values: msgspec.Raw = msgspec.field(name="Concrete Inputs", default=msgspec.Raw())
    # Of the next node in the autograd graph. The node's backward pass has the same.
    sequence: int | None = msgspec.field(name="Sequence number", default=None)


class _Event(msgspec.Struct, gc=False):
    name: str = ""
    ph: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0
    dur: float = 0
    args: _Details | None = None


class _File(msgspec.Struct):
    events: list[_Event] = msgspec.field(name="traceEvents")


@dataclass(eq=False)
class _Node:
    name: str
    details: _Details
    end: float = math.inf
    children: list["_Node"] = field(default_factory=list)

    @property
    def operator(self) -> str:
        return self.name.removeprefix(_OPERATOR) if self.name.startswith(_OPERATOR) else ""

    @property
    def is_one_call(self) -> bool:
        """It has a command, or it does work and nothing within it has one."""
        if plain(self.operator) in translators():
            return True
        does_work = bool(self.operator) and not is_idle(self.operator)
        return does_work and not any(plain(inner.operator) in translators() for inner in self.all())

    @property
    def cast_types(self) -> bytes:
        """Autocast calls a composite again with the types that it has chosen, or else the library's network in it."""
        inners = [inner for inner in self.all() if inner.name == self.name or inner.operator in _LIBRARY_NETWORKS]
        return bytes(inners[-1].details.types)

    def all(self) -> Iterator["_Node"]:
        yield self
        for child in self.children:
            yield from child.all()


class _Origin(NamedTuple):
    """Of a node in the autograd graph."""

    module: str
    composite: _Node | None


class Trace:
    def __init__(self, chunks: Iterable[str], name: str) -> None:
        events = [
            event
            for event in _decoded(chunks, name)
            if event.ph == "X" and event.name.startswith((_OPERATOR, _MODULE, _BACKWARD))
        ]
        details = [event.args for event in events if event.args and event.name.startswith(_OPERATOR)]
        if not details:
            raise UsageError(f"{name} is a trace without PyTorch's operators; profile with ProfilerActivity.CPU too")
        if not any(len(one.shapes) and len(one.values) for one in details):
            raise UsageError(f"{name} is a profiler's trace without shapes; {_HOW_TO_GET_ONE}")
        self.has_strides = any(len(one.strides) for one in details)
        self._counts: Counter[tuple[str, str, tuple[bytes, ...]]] = Counter()
        self._origins: dict[int, _Origin] = {}  # by sequence number, in the process that is being read
        self._backward: list[_Node] = []
        try:
            for threads in _nested(events).values():
                self._read_process(threads)
        except RecursionError:
            raise UsageError(f"{name} is a damaged trace: its events are nested too deeply") from None

    def calls(self) -> Iterator[Call]:
        for (operator, module, texts), count in self._counts.items():
            yield Call(operator, _arguments(*texts), module, count)

    def _read_process(self, threads: Iterable[_Node]) -> None:
        self._origins, self._backward = {}, []
        for thread in threads:
            self._walk(thread, "", is_forward=True)
        sequences, counted = sorted(self._origins), set()
        for node in self._backward:
            at = 0 if node.details.sequence is None else bisect.bisect_right(sequences, node.details.sequence)
            module, composite = self._origins[sequences[at - 1]] if at else ("", None)
            if not composite:
                self._walk(node, module, is_forward=False)
            elif composite not in counted:
                counted.add(composite)
                self._count(composite, module, suffix="_backward")

    def _walk(self, parent: _Node, module: str, is_forward: bool) -> None:
        for node in parent.children:
            if is_forward and node.name.startswith(_BACKWARD):
                self._backward.append(node)
            elif node.is_one_call:
                composite = node if plain(node.operator) in COMPOSITES else None
                self._count(node, module)
                self._note_origin(node.all() if is_forward else (), _Origin(module, composite))
            else:
                self._note_origin([node] if is_forward else (), _Origin(module, None))
                inner = node.name.removeprefix(_MODULE) if node.name.startswith(_MODULE) else module
                self._walk(node, inner, is_forward)

    def _note_origin(self, nodes: Iterable[_Node], origin: _Origin) -> None:
        """Several operators can have one number. The last of them has made the node."""
        self._origins |= {node.details.sequence: origin for node in nodes if node.details.sequence is not None}

    def _count(self, node: _Node, module: str, suffix: str = "") -> None:
        details = node.details
        texts = tuple(map(bytes, (details.types, details.shapes, details.strides, details.values)))
        texts += (node.cast_types if plain(node.operator) in COMPOSITES else texts[0],)
        self._counts[plain(node.operator) + suffix, module, texts] += 1


def _decoded(chunks: Iterable[str], name: str) -> list[_Event]:
    text = bytearray()
    for chunk in chunks:
        text += chunk.encode()
        if len(text) > LARGEST_TRACE:
            raise UsageError(f"{name} is over a trace's limit of {LARGEST_TRACE >> 30} GiB; profile fewer steps")
    try:
        return msgspec.json.decode(text.rstrip(b"\x1a"), type=_File, strict=False).events
    except (msgspec.MsgspecError, RecursionError) as error:
        raise UsageError(f"{name} is a damaged or cut-off trace: {error}") from error


def _nested(events: Iterable[_Event]) -> dict[object, list[_Node]]:
    """By process, a tree for each thread. An event belongs to the one in which it starts."""
    open_nodes: dict[tuple[object, object], list[_Node]] = defaultdict(lambda: [_Node("", _Details())])
    for event in sorted(events, key=lambda event: (event.ts, -event.dur)):
        stack = open_nodes[event.pid, event.tid]
        while event.ts >= stack[-1].end and len(stack) > 1:
            stack.pop()
        stack[-1].children.append(node := _Node(event.name, event.args or _Details(), event.ts + event.dur))
        stack.append(node)
    threads = defaultdict(list)
    for (process, _), (root, *_) in open_nodes.items():
        threads[process].append(root)
    return threads


def _arguments(types: bytes, shapes: bytes, strides: bytes, values: bytes, cast_types: bytes) -> list[Any] | None:
    try:
        kinds = json.loads(cast_types)[:1] + json.loads(types)[1:]
        columns = kinds, json.loads(shapes), json.loads(strides) if strides else [None] * len(kinds), json.loads(values)
        return [_argument(*one) for one in zip(*columns, strict=True)]
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        return None


def _argument(kind: str, shape: Any, strides: Any, value: str) -> Any:
    if kind == "TensorList":
        each = zip(shape, strides or [None] * len(shape), strict=True)
        return [_tensor("the trace lacks its type", *one) for one in each]
    if kind not in _NO_TENSORS:
        return _tensor(_DTYPES.get(kind, re.sub(r"[^\w ]", "", kind.removeprefix("c10::"))[:20]), shape, strides)
    # As Python writes them, but that C++ may end a number in its point.
    text = re.sub(r"\.(?!\d)", ".0", str(value)).lower().replace("inf", "Infinity").replace("nan", "NaN")
    return json.loads(text) if text else None


def _tensor(dtype: str, shape: Any, strides: Any) -> Tensor:
    lengths = tuple(map(int, shape))
    return Tensor(dtype, lengths, packed_strides(lengths) if strides is None else tuple(map(int, strides)))
