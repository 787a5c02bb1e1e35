"""Holds a user's function to the solver contract."""

import functools
import inspect
import types
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mdriver.base.errors import UsersCodeError, suggest
from mdriver.core.passes import related_passes
from mdriver.core.plan import Call, Plan
from mdriver.core.problem import Problem, inputs_of, least_bytes
from mdriver.core.solver import Solver
from mdriver.ops import op_named
from mdriver.providers.function.binding import PROBLEM, Binding, signature_of
from mdriver.providers.function.libraries import Library, library_for
from mdriver.providers.users_code import UsersCode
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Buffers

_GRADIENT = "dy"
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
        needed = [name for name, one in parameters.items() if one.default is one.empty and name != PROBLEM]
        passes = {one.pass_name: one for one in reversed(related_passes(op, problem))}
        names, known = [t.name for t in problem.tensors], {t.name for one in passes.values() for t in one.tensors}
        if unknown := next((name for name in needed if name not in known), None):
            hint = suggest(unknown, [*known, PROBLEM])
            raise self._mistake(f"it takes {unknown}, and {problem.pass_name} has {' '.join(names)} and problem{hint}")
        if not known.intersection(parameters):
            raise self._mistake(f"it takes no tensor; name those that it needs of {' '.join(names)}")
        if reason := _mismatch(problem, needed, parameters):
            selectable = (one for one in op.passes if one.name in passes and one.selected_by)
            suited = (one for one in selectable if not _mismatch(passes[one.name], needed, parameters))
            return reason + next((f"; {one.selected_by} selects {one.name} alone" for one in suited), "")
        vectorised = next((tensor.name for tensor in problem.tensors if tensor.vector > 1), None)
        return vectorised and f"no strides describe the vectorised layout of {vectorised}"

    def plan(self, problem: Problem, device: DeviceInfo) -> Plan:
        file = _loaded(self._path, device)
        file.library.start_afresh()

        def bind(buffers: Buffers, stream: int) -> Call:
            file.library.bind(stream)
            with file.library.on_stream():
                views = {t.name: file.library.view(t, buffers[t.name]) for t in problem.tensors}
            bound = Binding(file.code, file.library, getattr(file.module, self.name), problem, views, self._mistake)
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
        try:
            parameters = signature_of(functions[self.name]).parameters
        except (TypeError, ValueError) as error:
            raise self._mistake("Python cannot tell its parameters, so call it from a plain function") from error
        return {name: one for name, one in parameters.items() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}

    def _mistake(self, what: str) -> UsersCodeError:
        return UsersCodeError(f"--solver: {self._path}:{self.name}: {what}")


def _mismatch(problem: Problem, needed: Sequence[str], parameters: Collection[str]) -> str | None:
    """Why a function with these parameters must be meant for another pass."""
    names = [tensor.name for tensor in problem.tensors]
    if lacking := next((name for name in needed if name not in names), None):
        return f"it takes {lacking}, which {problem.pass_name} lacks"
    read = [tensor.name for tensor in inputs_of(problem) if tensor.needed]
    updated = [name for t in problem.tensors if t.starts_as in read for name in (t.name, str(t.starts_as))]
    only_updates = not all(tensor.needed for tensor in inputs_of(problem))  # and must not compute it all anew
    sources = [_GRADIENT] if _GRADIENT in read else updated if updated and only_updates else [*read, *updated]
    if sources and not any(name in parameters for name in sources):
        return f"it takes no {' or '.join(dict.fromkeys(sources))}, which {problem.pass_name} needs"
    return None
