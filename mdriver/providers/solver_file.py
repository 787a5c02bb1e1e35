"""`--solver FILE.py`: loads a user's solver, and holds what it returns to the contract."""

import dataclasses
import functools
import json
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mdriver import kernels
from mdriver.base import digests
from mdriver.base.errors import UnsupportedError, suggest
from mdriver.base.files import typed_path
from mdriver.core.op import Op
from mdriver.core.plan import Call, Chains, Plan
from mdriver.core.problem import Problem
from mdriver.core.solver import P, Solver, Trait
from mdriver.ops import all_ops
from mdriver.providers.provider import Scope, SolverSpec
from mdriver.providers.users_code import UsersCode, UsersFile
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Buffers, Launch, c_argument
from mdriver.runtime.source import CodeObject, Kernel, UsersKernel


@dataclass(frozen=True)
class SolverFile(UsersFile):
    traits = frozenset([Trait.OWN_GENERATOR])
    precompilable = True
    spelling = "FILE.py"

    @classmethod
    def parse(cls, text: str) -> SolverSpec | None:
        return SolverSpec(cls(typed_path(text)), Scope.ONE, text=text) if text.endswith(".py") else None

    def solvers(self, op: Op) -> Sequence[Solver[Any]]:
        return [_solver_in(self.path)]


@functools.cache
def _solver_in(path: Path) -> Solver[Any]:
    return _UsersSolver(path)


class _UsersSolver(Solver[P]):
    portable = False

    def __init__(self, path: Path) -> None:
        self._code = UsersCode(path)
        with self._code.entered():
            self._solver = self._only_solver(self._code.execute())
            self.op = self._op()
            self.name = str(getattr(self._solver, "name", path.stem))

    def _only_solver(self, module: types.ModuleType) -> Solver[P]:
        classes = {value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Solver)}
        own = {kind for kind in classes if kind.__module__ == module.__name__}
        leaves = sorted((kind for kind in own if not own.intersection(kind.__subclasses__())), key=repr)
        if len(leaves) != 1:
            found = " and ".join(kind.__name__ for kind in leaves) or "none"
            raise ValueError(f"it must define one subclass of mdriver.Solver, and has {found}{_functions_in(module)}")
        return leaves[0]()

    def _op(self) -> str:
        op, names = getattr(self._solver, "op", None), [known.name for known in all_ops()]
        if op not in names:
            hint = suggest(op, names) if isinstance(op, str) else ""
            raise ValueError(f'a solver must name its op, as in op = "bnorm", and this one has {op!r}{hint}')
        return str(op)

    def refusal(self, problem: P, device: DeviceInfo) -> str | None:
        if problem.op != self.op:
            return f"it is for {self.op}, not {problem.op}"
        with self._code.entered():
            refusal = self._solver.refusal(problem, device)
            if not (refusal is None or (refusal and isinstance(refusal, str))):
                raise TypeError(f"refusal must return a reason or None, not {refusal!r}")
        return refusal

    def plan(self, problem: P, device: DeviceInfo) -> Plan:
        with self._code.entered():
            return self._adopted(self._solver.plan(problem, device), problem, device)

    def plans(self, problem: P, device: DeviceInfo) -> Sequence[Plan]:
        with self._code.entered():
            plans = [self._adopted(plan, problem, device) for plan in self._solver.plans(problem, device)]
            if not plans or len({json.dumps(plan.variant, sort_keys=True) for plan in plans}) < len(plans):
                raise ValueError("plans must return one plan or more, each with a variant of its own")
        return plans

    def _adopted(self, plan: Any, problem: P, device: DeviceInfo) -> Plan:
        if not (isinstance(plan, Plan) and (plan.launches or plan.call)):
            raise TypeError(f"a plan must be an mdriver.Plan with one launch or more, or a call, not {plan!r}")
        if device.backend != "hip" and any(isinstance(launch.kernel, CodeObject) for launch in plan.every_launch):
            raise UnsupportedError(f"solver {self.name} does not apply: a precompiled code object needs an AMD GPU")
        adopted = dataclasses.replace(
            plan,
            launches=[self._adopted_launch(launch) for launch in plan.launches],
            setup=[self._adopted_launch(launch) for launch in plan.setup],
            call=plan.call and self._adopted_call(plan.call),
            may_block=False,
            # No solver can declare its way to a looser bound.
            chain=_within_terms(plan, problem),
            magnification=None,
            variant=json.loads(json.dumps(dict(plan.variant), allow_nan=False)),
        )
        return dataclasses.replace(adopted, notes=[*plan.notes, *_kernels_notes(adopted, device)])

    def _adopted_call(self, bind: Callable[[Buffers, int], Call]) -> Callable[[Buffers, int], Call]:
        @self._code.entered()
        def adopted(buffers: Buffers, stream: int) -> Call:
            call, guarded = bind(dict(buffers), stream), self._code.guarded()
            functions = ("run", "implementation", "release", "set_up")
            if not (isinstance(call, Call) and all(callable(getattr(call, name)) for name in functions)):
                raise TypeError(f"a plan's call must return an mdriver.Call of functions, not {call!r}")
            if call.collect is not None:
                raise TypeError("a call cannot have a collect function: run must write its results to the buffers")

            def implementation() -> str | None:
                return None if (name := call.implementation()) is None else str(name)

            run, release, set_up = map(guarded, (call.run, call.release, call.set_up))
            return Call(
                run, None, guarded(implementation), release, set_up=set_up, consumes_set_up=bool(call.consumes_set_up)
            )

        return adopted

    def _adopted_launch(self, launch: Launch) -> Launch:
        arguments = [self._guarded(argument) if callable(argument) else argument for argument in launch.arguments]
        kernel = self._beside_the_file(launch.kernel)
        kernel.source_digest()  # reads each of its files, which is thereby noted
        if isinstance(kernel, Kernel):
            self._code.files_read |= {str(path.absolute()): "" for path in kernel.missing_headers()}
            if kernel.has_computed_include():
                self._code.files_read[f"what {kernel.source.name} includes by a macro"] = digests.UNKNOWN
        return dataclasses.replace(launch, kernel=kernel, arguments=arguments)

    def _guarded(self, make: Argument) -> Argument:
        return self._code.entered()(lambda buffers: c_argument(make(buffers)))

    def _beside_the_file(self, kernel: Kernel | CodeObject) -> Kernel | CodeObject:
        path = self._code.folder / (kernel.source if isinstance(kernel, Kernel) else kernel.path)
        if not path.is_file():
            raise ValueError(f"the file {path} of kernel {kernel.name} is missing")
        if isinstance(kernel, CodeObject):
            return dataclasses.replace(kernel, path=path)
        folders = [*(self._code.folder / folder for folder in kernel.include_dirs), kernels.INCLUDE]
        if path.is_relative_to(kernels.INCLUDE.parents[1]):  # from a built-in solver's plan
            return dataclasses.replace(kernel, source=path, include_dirs=folders)
        return UsersKernel(path, kernel.name, kernel.constants, [*folders, kernels.INCLUDE / "std"])


def _functions_in(module: types.ModuleType) -> str:
    """The end of a message about a file that may have been meant as FILE.py:FUNCTION."""
    own = (name for name, value in vars(module).items() if isinstance(value, types.FunctionType))
    names = [name for name in own if getattr(module, name).__module__ == module.__name__]
    return f"; or name one of its functions as FILE.py:FUNCTION: {', '.join(names)}" if names else ""


def _kernels_notes(plan: Plan, device: DeviceInfo) -> list[str]:
    distinct = {repr(launch.kernel): launch.kernel for launch in plan.every_launch}.values()
    return [note for kernel in distinct if isinstance(kernel, UsersKernel) for note in kernel.notes(device.backend)]


def _within_terms(plan: Plan, problem: Problem) -> Chains:
    """No sum has a longer chain than it has terms."""
    chains = plan.chains(problem)
    if isinstance(plan.chain, Mapping) and (unknown := [name for name in plan.chain if name not in chains]):
        raise ValueError(f"the chain names {unknown[0]!r}, and this pass's outputs are {', '.join(chains)}")
    return {name: min(chain, problem.terms) for name, chain in chains.items()}
