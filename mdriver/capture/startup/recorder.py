"""Counts the operators that a PyTorch program calls. It runs in the program's own Python, and needs only PyTorch.

A dispatch mode sees each operator below autograd and autocast, and so in both directions and with its final types.
A function mode sees the composite ones whole, and marks each node of the autograd graph with the module that made it.
"""

from __future__ import annotations

import contextlib
import functools
import json
import mmap
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

_MOST_DISTINCT = 1 << 20  # calls in one process; the last place counts all further ones
_ORIGIN = "mdriver"  # the key in a node's metadata
_NETWORKS = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)
# Each gives the arguments of the operator of its name, from those of the function.
_COMPOSITES: dict[Any, Any] = {
    functional.dropout: lambda input, p=0.5, training=True, inplace=False: (input, p, training),
    torch.dropout: lambda input, p, train: (input, p, train),
    functional.local_response_norm: lambda input, size, alpha=1e-4, beta=0.75, k=1.0: (input, size, alpha, beta, k),
    **dict.fromkeys(
        (functional.rms_norm, torch.rms_norm),
        lambda input, normalized_shape, weight=None, eps=None: (input, normalized_shape, weight, eps),
    ),
    # A packed sequence has its batch sizes in second place.
    **dict.fromkeys(_NETWORKS, lambda x, second, *others: (x, second.tolist() if x.dim() == 2 else second, *others)),
}


class _Described(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Call(NamedTuple):
    operator: str
    arguments: tuple[Any, ...] | None
    module: str
    device: str


class _Counts:
    """A file with a line for each distinct call, and a mapped one with their counts. Both survive a kill."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._places: dict[_Call, int] = {}

    def add(self, call: _Call) -> None:
        with self._lock:
            if not self._places:
                self._open()
            if len(self._places) >= _MOST_DISTINCT - 1 and call not in self._places:
                call = _Call("beyond_the_limit_of_distinct_calls", None, "", "gpu")
            if call not in self._places:
                os.write(self._lines, f"{json.dumps(_plain(tuple(call)))}\n".encode())
                self._places[call] = len(self._places)
            self._counts[self._places[call]] += 1

    def _open(self) -> None:
        descriptor, name = tempfile.mkstemp(".counts", f"{os.getpid():010}-", self._folder)
        os.ftruncate(descriptor, 8 * _MOST_DISTINCT)
        self._counts = memoryview(mmap.mmap(descriptor, 0)).cast("Q")
        os.close(descriptor)
        self._lines = os.open(Path(name).with_suffix(".calls"), os.O_WRONLY | os.O_CREAT, 0o600)


class _Context(threading.local):
    def __init__(self) -> None:
        self.modules: list[tuple[Any, str]] = []  # whose forward passes are under way, with their names
        self.in_composite = self.in_optimizer = False
        self.recomputing = contextlib.ExitStack()

    @property
    def module(self) -> str:
        return self.modules[-1][1] if self.modules else ""


class _Composite:
    def __init__(self, call: _Call) -> None:
        self.backward = call._replace(operator=f"{call.operator}_backward")
        self.counted_in: int | None = None  # which backward pass


class _Recorder:
    def __init__(self, folder: Path) -> None:
        self._counts, self._context = _Counts(folder), _Context()
        self._known = frozenset((folder / "operators").read_text().split())
        self._names: Any = weakref.WeakKeyDictionary()

    def enter_module(self, module: Any, inputs: Any) -> None:
        name = type(module).__name__
        if name == "OptimizedModule":  # torch.compile's wrapper
            return
        with contextlib.suppress(TypeError):  # it may be unhashable
            if module not in self._names or (not self._context.modules and self._names[module] == name):
                self._names.update({part: path for path, part in module.named_modules(prefix=name)})
            name = self._names[module]
        if not self._context.modules and torch._C._current_graph_task_id() >= 0:
            # A checkpoint runs its forward pass again, within a call of `backward` that the function mode has left.
            self._context.recomputing.enter_context(_Functions(self))
        self._context.modules.append((module, name))

    def leave_module(self, module: Any, *_: Any) -> None:
        if self._context.modules and self._context.modules[-1][0] is module:
            self._context.modules.pop()
            if not self._context.modules:
                self._context.recomputing.close()

    def before_step(self, *_: Any) -> None:
        self._context.in_optimizer = True

    def after_step(self, optimizer: Any, *_: Any) -> None:
        self._context.in_optimizer, name = False, type(optimizer).__name__
        is_adam = isinstance(optimizer, (torch.optim.Adam, torch.optim.AdamW))
        for group in optimizer.param_groups:
            for parameter in (one for one in group["params"] if one.grad is not None):
                if is_adam:
                    decoupled = isinstance(optimizer, torch.optim.AdamW) or group.get("decoupled_weight_decay", False)
                    settings = (group[key] for key in ("betas", "eps", "weight_decay", "amsgrad", "maximize"))
                    self._add("adam_step", (parameter, decoupled, *settings), name)
                else:
                    self._add(f"{name}.step", (parameter,), name)

    def function(self, function: Any, arguments: Any, keywords: Any) -> Any:
        context, first_node = self._context, torch.autograd._get_sequence_nr()
        is_composite = not context.in_composite and getattr(function, "__hash__", None) and function in _COMPOSITES
        context.in_composite = context.in_composite or bool(is_composite)
        try:
            result = function(*arguments, **keywords)
        finally:
            context.in_composite = context.in_composite and not is_composite
        if is_composite or torch.autograd._get_sequence_nr() > first_node:
            with contextlib.suppress(Exception):  # nothing here may stop the program
                outputs, composite = list(_tensors_in([result])), None
                if is_composite:
                    given = _COMPOSITES[function](*arguments, **keywords)
                    call = self._add(function.__name__, given, context.module, outputs[0].dtype)
                    composite = call and _Composite(call)
                _mark_nodes(outputs, first_node, (context.module, composite))
        return result

    def operator(self, operator: Any, arguments: Any, keywords: Any) -> None:
        context, name, schema = self._context, operator._schema.name.removeprefix("aten::"), operator._schema
        node, module = torch._C._current_autograd_node(), context.module
        if context.in_composite or operator.is_view or name.startswith(("prim::", "profiler::")):
            return
        if node and not module:  # with one, a checkpoint's forward pass runs again
            module, composite = node.metadata.get(_ORIGIN, ("", None))
            if composite:
                if composite.counted_in != (task := torch._C._current_graph_task_id()):
                    composite.counted_in = task
                    self._counts.add(composite.backward)
                return
        elif not module and not torch.is_grad_enabled():
            sets_weights = schema.is_mutable and name.removesuffix("_") not in self._known
            if context.in_optimizer or sets_weights:
                return
        rest = (keywords.get(one.name, one.default_value) for one in schema.arguments[len(arguments) :])
        if name == "_ctc_loss":  # its lengths are part of the problem
            arguments = (*arguments[:2], *(torch.as_tensor(one).tolist() for one in arguments[2:4]), *arguments[4:])
        self._add(name, (*arguments, *rest), module)

    def _add(self, operator: str, arguments: Any, module: str, dtype: Any = None) -> _Call | None:
        """`dtype` is what autocast has made of the first argument's."""
        tensors = list(_tensors_in(arguments))
        if not any(tensor.dim() for tensor in tensors) or torch.utils.data.get_worker_info():
            return None
        described = None
        if operator.removesuffix("_") in self._known and all(map(_is_dense, tensors)):
            first, *others = _describe(arguments)
            described = (first._replace(dtype=_name_of(dtype)) if dtype else first, *others)
        device = next((tensor.device.type for tensor in tensors if tensor.device.type != "cpu"), "cpu")
        self._counts.add(call := _Call(operator, described, module, device))
        return call


class _Functions(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch._C._is_tracing():  # a dispatch mode would hide the operators from torch.jit.trace
            with _disable_current_modes():
                return func(*args, **(kwargs or {}))
        return self._recorder.function(func, args, kwargs or {})


class _Operators(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled, and importing Dynamo takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        subclasses = [kind for kind in types if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__]
        if any(hasattr(kind, "__tensor_flatten__") for kind in subclasses):
            return NotImplemented  # a wrapper such as DTensor comes back with its plain tensors
        if subclasses or not isinstance(func, torch._ops.OpOverload):  # as while a model is traced for export
            return func(*args, **kwargs)
        if _is_made_of_others(func) and all(map(_is_dense, _tensors_in(args))):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        result = func(*args, **kwargs)
        with contextlib.suppress(Exception):
            self._recorder.operator(func, args, kwargs)
        return result


@functools.cache
def _is_made_of_others(operator: Any) -> bool:
    """Autograd takes such a one apart, except in inference mode."""
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, operator.name())
    own_kernels = ("CPU", "CUDA", "CompositeExplicitAutograd")
    is_aten = operator.namespace == "aten" and torch._C._dispatch_has_kernel(operator.name())
    return bool(is_aten and has_kernel("CompositeImplicitAutograd") and not any(map(has_kernel, own_kernels)))


def _mark_nodes(outputs: Iterable[Any], first_node: int, origin: object) -> None:
    """Those that one function has added to the graph."""
    waiting, end = [output.grad_fn for output in outputs], torch.autograd._get_sequence_nr()
    while waiting:
        if (node := waiting.pop()) and first_node <= node._sequence_nr() < end and _ORIGIN not in node.metadata:
            node.metadata[_ORIGIN] = origin
            waiting += [earlier for earlier, _ in node.next_functions]


def _tensors_in(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from _tensors_in(value)


def _is_dense(tensor: Any) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


def _name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _describe(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _Described(_name_of(value.dtype), tuple(value.shape), value.stride())
    if isinstance(value, (list, tuple)):
        return tuple(map(_describe, value))
    return value if isinstance(value, (int, float)) else None


def _plain(value: Any) -> Any:
    if isinstance(value, _Described):
        return value._asdict()
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def start(folder: Path) -> None:
    recorder = _Recorder(folder)
    (folder / "imported").touch()
    torch.nn.modules.module.register_module_forward_pre_hook(recorder.enter_module)
    torch.nn.modules.module.register_module_forward_hook(recorder.leave_module, always_call=True)
    register_optimizer_step_pre_hook(recorder.before_step)
    register_optimizer_step_post_hook(recorder.after_step)

    entered: list[object] = []  # PyTorch 2.4 crashes on a mode that nothing else refers to

    def in_this_thread() -> None:
        entered.extend(mode(recorder).__enter__() for mode in (_Operators, _Functions))

    def in_new_thread(*_: Any) -> None:
        sys.setprofile(None)
        in_this_thread()

    in_this_thread()
    threading.setprofile(in_new_thread)  # the one hook that each new thread calls
