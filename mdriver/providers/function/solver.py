"""Holds a user's function to the solver contract."""

import functools
import inspect
import math
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mdriver.base.errors import UsersCodeError, suggest
from mdriver.core.passes import related_passes
from mdriver.core.plan import Call, Plan
from mdriver.core.problem import Problem, least_bytes, outputs_of
from mdriver.core.solver import Solver
from mdriver.ops import op_named
from mdriver.providers.function.libraries import Library, library_for
from mdriver.providers.function.returned import by_output
from mdriver.providers.users_code import UsersCode
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Buffers

_PROBLEM, _GRADIENT = "problem", "dy"
_WARM_UPS = 3  # torch.compile may record a graph in the second call


class _File(NamedTuple):
    code: UsersCode
    module: types.ModuleType
    library: Library


@functools.cache
def _loaded(path: Path, device: DeviceInfo) -> _File:
    library, code = library_for(device), UsersCode(path)
    with code.entered():
        module = code.execute()
    library.keep_settings()
    return _File(code, module, library)


class FunctionSolver(Solver[Problem]):
    portable = False

    def __init__(self, path: Path, name: str) -> None:
        self._path, self.name = path, name

    def refusal(self, problem: Problem, device: DeviceInfo) -> str | None:
        """Its parameters tell which passes it is for."""
        parameters, op = self._parameters(device), op_named(problem.op)
        needed = [name for name, one in parameters.items() if one.default is one.empty and name != _PROBLEM]
        passes = {one.pass_name: [tensor.name for tensor in one.tensors] for one in related_passes(op, problem)}
        names, known = passes[problem.pass_name], {name for own in passes.values() for name in own}
        if unknown := next((name for name in needed if name not in known), None):
            hint = suggest(unknown, [*known, _PROBLEM])
            raise self._mistake(f"it takes {unknown}, and {problem.pass_name} has {' '.join(names)} and problem{hint}")
        if not known.intersection(parameters):
            raise self._mistake(f"it takes no tensor; name those that it needs of {' '.join(names)}")

        def mismatch(pass_name: str) -> str | None:
            if lacking := next((name for name in needed if name not in passes[pass_name]), None):
                return f"it takes {lacking}, which {pass_name} lacks"
            ignores_gradient = _GRADIENT in passes[pass_name] and _GRADIENT not in parameters
            return f"it takes no {_GRADIENT}, which {pass_name} needs" if ignores_gradient else None

        if reason := mismatch(problem.pass_name):
            suited = (one for one in op.passes if one.name in passes and one.selected_by and not mismatch(one.name))
            return reason + next((f"; {one.selected_by} selects {one.name} alone" for one in suited), "")
        vectorised = next((tensor.name for tensor in problem.tensors if tensor.vector > 1), None)
        return vectorised and f"no strides describe the vectorised layout of {vectorised}"

    def plan(self, problem: Problem, device: DeviceInfo) -> Plan:
        file, names = _loaded(self._path, device), self._parameters(device)
        file.library.start_afresh()

        def bind(buffers: Buffers, stream: int) -> Call:
            file.library.bind(stream)
            with file.library.on_stream():
                views = {t.name: file.library.view(t, buffers[t.name]) for t in problem.tensors}
            bound = _Binding(file, getattr(file.module, self.name), problem, views, list(names), self._mistake)
            return Call(
                bound.run,
                bound.collect,
                release=bound.release,
                unwritten=lambda: bound.unwritten,
                remarks=lambda: bound.remarks,
                warm_ups=_WARM_UPS,
            )

        return Plan(call=bind, own_memory=least_bytes(problem), compiles=True)

    def _parameters(self, device: DeviceInfo) -> Mapping[str, inspect.Parameter]:
        file = _loaded(self._path, device)
        functions = {name: value for name, value in vars(file.module).items() if callable(value)}
        if self.name not in functions or isinstance(functions[self.name], type):
            own = [name for name, value in functions.items() if getattr(value, "__module__", 0) == file.module.__name__]
            own = [name for name in own if not isinstance(functions[name], type)]
            hint = suggest(self.name, own) or f"; it defines {', '.join(own)}" * bool(own)
            raise UsersCodeError(f"--solver: {self._path} has no function {self.name}{hint}")
        with file.code.guarded():
            parameters = inspect.signature(functions[self.name]).parameters
        return {name: one for name, one in parameters.items() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}

    def _mistake(self, what: str) -> UsersCodeError:
        return UsersCodeError(f"--solver: {self._path}:{self.name}: {what}")


class _Binding:
    """The function with the views of one set of buffers."""

    def __init__(
        self,
        file: _File,
        function: Callable[..., object],
        problem: Problem,
        views: Mapping[str, Any],
        parameters: Sequence[str],
        mistake: Callable[[str], UsersCodeError],
    ) -> None:
        self._code, _, self._library = file
        self._function, self._signature, self._mistake = function, inspect.signature(function), mistake
        self._views, self._outputs = views, outputs_of(problem)
        self._taken = {name: views[name] for name in parameters if name in views}
        self._others = {_PROBLEM: problem} if _PROBLEM in parameters else {}
        self._returned: object = None
        self._has_run = self._in_a_graph = False
        self.unwritten: Sequence[str] = ()
        self.remarks: Sequence[str] = ()

    def run(self) -> None:
        self._returned = None  # so that the allocator hands out the same memory again
        arguments = self._signature.bind_partial()
        arguments.arguments.update({name: self._library.alias(view) for name, view in self._taken.items()})
        arguments.arguments.update(self._others)
        arguments.apply_defaults()
        with self._library.on_stream(), self._code.guarded() if self._has_run else self._code.entered():
            self._has_run, self._in_a_graph = True, self._library.capturing
            self._returned = self._function(*arguments.args, **arguments.kwargs)

    def collect(self) -> None:
        with self._library.on_stream():
            self._library.wait()
            sizes = self._copy_results()
            if not self._in_a_graph:  # whose replays write to the same memory
                # The next call gets these blocks again, in which this call's results would pass for its own.
                self._returned = None
                list(map(self._library.poisoned, sizes))

    def _copy_results(self) -> list[int]:
        """Returns their sizes in bytes."""
        library, names = self._library, [tensor.name for tensor in self._outputs]
        taken = {name: view for name, view in self._taken.items() if name in names}
        try:
            results = by_output(self._returned, self._outputs, taken, library)
        except (TypeError, ValueError) as error:
            raise self._mistake(str(error)) from error
        if not (results or taken):
            raise self._mistake(f"it neither takes nor returns any output, and those are {' '.join(names)}")
        self.unwritten = [name for name in names if name not in taken and name not in results]
        self.remarks = [
            f"Note: {name} is returned in {kind}, and converted to {wanted} outside the time."
            for name, array in results.items()
            if (kind := library.type_name(array)) != (wanted := library.type_name(self._views[name]))
        ]
        for name, array in results.items():
            if "complex" in library.type_name(array):
                raise self._mistake(f"it returns complex numbers for {name}")
            library.copy(self._views[name], array)
        return [math.prod(array.shape) * array.itemsize for array in results.values()]

    def release(self) -> None:
        self._returned = None
        self._library.release()
