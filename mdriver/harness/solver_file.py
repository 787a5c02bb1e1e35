"""`--solver FILE.py`: loads a user's solver, and holds what it returns to the contract."""

import contextlib
import dataclasses
import json
import sys
import traceback
import types
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mdriver import kernels
from mdriver.base.errors import MdriverError, UnsupportedError, UsageError, suggest
from mdriver.core.plan import Plan
from mdriver.core.solver import P, Solver
from mdriver.ops.base_args import OP_OF
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch, c_argument
from mdriver.runtime.source import CodeObject, Kernel


def read_solver_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"--solver: cannot read {path}: {error.strerror}") from error


class FileSolver(Solver[P]):
    portable = False

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, path.resolve().parent
        self._neighbours: dict[str, types.ModuleType] = {}
        source = read_solver_file(path)
        with self._users_code():
            self._solver = self._only_solver(self._execute(source))
            self.op, self.owner = self._op(), path.name
            self.name = str(getattr(self._solver, "name", path.stem))

    def _execute(self, source: bytes) -> types.ModuleType:
        # Not imported: the file's name may be another module's, and bytecode can outlive an edit.
        module = types.ModuleType(f"mdriver_solver_{len(sys.modules)}")
        module.__file__ = str(self._folder / self._path.resolve().name)
        sys.modules[module.__name__] = module
        exec(compile(source, str(self._path), "exec", dont_inherit=True), vars(module))
        return module

    def _only_solver(self, module: types.ModuleType) -> Solver[P]:
        classes = {value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Solver)}
        own = {kind for kind in classes if kind.__module__ == module.__name__}
        leaves = sorted((kind for kind in own if not own.intersection(kind.__subclasses__())), key=repr)
        if len(leaves) != 1:
            found = " and ".join(kind.__name__ for kind in leaves) or "none"
            raise ValueError(f"it must define one subclass of mdriver.Solver, and has {found}")
        return leaves[0]()

    def _op(self) -> str:
        op = getattr(self._solver, "op", None)
        if op not in OP_OF.values():
            hint = suggest(op, OP_OF.values()) if isinstance(op, str) else ""
            raise ValueError(f'a solver must name its op, as in op = "bnorm", and this one has {op!r}{hint}')
        return str(op)

    def refusal(self, problem: P, device: DeviceInfo) -> str | None:
        if problem.op != self.op:
            return f"it is for {self.op}, not {problem.op}"
        with self._users_code():
            refusal = self._solver.refusal(problem, device)
            if not (refusal is None or (refusal and isinstance(refusal, str))):
                raise TypeError(f"refusal must return a reason or None, not {refusal!r}")
        return refusal

    def plan(self, problem: P, device: DeviceInfo) -> Plan:
        with self._users_code():
            return self._adopted(self._solver.plan(problem, device), problem, device)

    def plans(self, problem: P, device: DeviceInfo) -> Sequence[Plan]:
        with self._users_code():
            plans = [self._adopted(plan, problem, device) for plan in self._solver.plans(problem, device)]
            if not plans or len({json.dumps(plan.variant, sort_keys=True) for plan in plans}) < len(plans):
                raise ValueError("plans must return one plan or more, each with a variant of its own")
        return plans

    def _adopted(self, plan: Any, problem: P, device: DeviceInfo) -> Plan:
        if not (isinstance(plan, Plan) and plan.launches):
            raise TypeError(f"a plan must be an mdriver.Plan with one launch or more, not {plan!r}")
        if device.backend != "hip" and any(isinstance(launch.kernel, CodeObject) for launch in plan.launches):
            raise UnsupportedError(f"solver {self.name} does not apply: a precompiled code object needs an AMD GPU")
        return dataclasses.replace(
            plan,
            launches=[self._adopted_launch(launch) for launch in plan.launches],
            # No sum has a longer chain than it has terms, so no solver can declare its way to a looser bound.
            chain=None if plan.chain is None else min(plan.chain, problem.terms),
            variant=json.loads(json.dumps(dict(plan.variant), allow_nan=False)),
        )

    def _adopted_launch(self, launch: Launch) -> Launch:
        arguments = [self._guarded(argument) if callable(argument) else argument for argument in launch.arguments]
        return dataclasses.replace(launch, kernel=self._beside_the_file(launch.kernel), arguments=arguments)

    def _guarded(self, make: Argument) -> Argument:
        return self._users_code()(lambda buffers: c_argument(make(buffers)))

    def _beside_the_file(self, kernel: Kernel | CodeObject) -> Kernel | CodeObject:
        path = self._folder / (kernel.source if isinstance(kernel, Kernel) else kernel.path)
        if not path.is_file():
            raise ValueError(f"the file {path} of kernel {kernel.name} is missing")
        if isinstance(kernel, CodeObject):
            return dataclasses.replace(kernel, path=path)
        folders = [*(self._folder / folder for folder in kernel.include_dirs), kernels.INCLUDE]
        return dataclasses.replace(kernel, source=path, include_dirs=folders)

    @contextlib.contextmanager
    def _users_code(self) -> Iterator[None]:
        """What it prints stays out of the results, and what it raises names its line."""
        try:
            with self._own_imports(), contextlib.redirect_stdout(sys.stderr):
                yield
        except MdriverError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"--solver: {self._explanation(error)}") from error

    @contextlib.contextmanager
    def _own_imports(self) -> Iterator[None]:
        """The modules beside the file are its alone: another solver may have its own of the same names."""
        others, wrote_no_bytecode = set(sys.modules), sys.dont_write_bytecode
        sys.modules.update(self._neighbours)
        sys.path.insert(0, str(self._folder))
        sys.dont_write_bytecode = True
        try:
            yield
        finally:
            sys.dont_write_bytecode = wrote_no_bytecode
            sys.path.remove(str(self._folder))
            new = sys.modules.keys() - others
            beside = {name for name in new if self._lies_beside(sys.modules[name])}
            self._neighbours = {name: sys.modules.pop(name) for name in new if name.partition(".")[0] in beside}

    def _lies_beside(self, module: types.ModuleType) -> bool:
        spec = getattr(module, "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        return any(Path(place).parent == self._folder for place in places if place)

    def _explanation(self, error: BaseException) -> str:
        if isinstance(error, SyntaxError):
            return f"{error.filename or self._path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}"
        files = {str(self._path), *(getattr(module, "__file__", None) for module in self._neighbours.values())}
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename in files or Path(frame.filename).parent == self._folder]
        if not theirs:
            return f"{self._path}: {error}"
        return f"{theirs[-1].filename}:{theirs[-1].lineno}: {type(error).__name__}: {error}"
