"""From -S, -s and the original's variables to the way in which a solver is chosen."""

import re
from dataclasses import replace

from mdriver.base.errors import UnsupportedError, UsageError, suggest
from mdriver.commands.lib.variables import FIND_MODE, WORKSPACE
from mdriver.core.environment import Environment, is_off, named_number, number
from mdriver.harness.job import Find, Race, Tuning
from mdriver.kernels.conv import SOLVERS
from mdriver.providers import DEFAULT_SOLVER
from mdriver.providers.miopen import solver_id
from mdriver.providers.miopen.solver_names import NAMES
from mdriver.providers.provider import SolverSpec

_FIND_MODE = named_number(
    NORMAL=1, FAST=2, HYBRID=3, FAST_HYBRID=4, DYNAMIC_HYBRID=5, TRUST_VERIFY=6, TRUST_VERIFY_FULL=7
)
_LARGEST_DIVISOR = 16
_FAMILY_SWITCHES = [f"MIOPEN_DEBUG_CONV_{name}" for name in ("DIRECT", "IMPLICIT_GEMM", "WINOGRAD", "GEMM", "FFT")]
_PASS = "(Fwd|Bwd|Wrw)"
# By family. Those that end in \w* have many members, which come and go.
_NAMES_OF_MIOPEN = re.compile(
    rf"(fft|gemm|Gemm{_PASS}(Rest|Universal|1x1_\w+)|ConvDirectNaiveConv{_PASS}"
    r"|(Transposed)?Conv(Asm|BinWinograd|Ocl|HipImplicitGemm|MlirIgemm|C[kK]Igemm|MPBidirectWinograd|Winograd3x3Multipass"
    rf"|Wino(Fury|Rage)RxS|BiasActivAsm|Depthwise{_PASS})\w*)(<[\d, -]+>)?"
)


def solver_name(solution: int | str, source: str) -> str:
    """Of the solver with this id or name."""
    for solver in SOLVERS:
        if solution in (solver.id, solver.name):
            return solver.name
    ours = "mdriver's are " + ", ".join(f"{solver.id}/{solver.name}" for solver in SOLVERS)
    theirs = "MIOpen's run with --solver miopen"
    if isinstance(solution, int):
        known = f" ({NAMES[solution]})" if solution in NAMES else ""
        raise UnsupportedError(f"{source}: solution {solution}{known} does not exist here; {theirs}, and {ours}")
    if solution in NAMES.values() or _NAMES_OF_MIOPEN.fullmatch(solution):
        raise UnsupportedError(
            f"{source}: {solution} is a solver of MIOpen, and does not exist here; {theirs}, and {ours}"
        )
    raise UsageError(
        f"{source}: no solver is called {solution!r}; {ours}{suggest(solution, (s.name for s in SOLVERS))}"
    )


def is_ours(solution: int | str) -> bool:
    return any(solution in (solver.id, solver.name) for solver in SOLVERS)


def named_by_flag(solution: int | str, source: str, given: SolverSpec) -> SolverSpec:
    """The solver that -S asks for: MIOpen's if that is under test, and else one of mdriver's."""
    if not given.provider.chooses:
        return DEFAULT_SOLVER.narrowed_to(solver_name(solution, source))
    if is_ours(solution):
        raise UsageError(f"{source}: {solution} is a solver of mdriver, and does not go with --solver {given.text}")
    return given.narrowed_to(str(solver_id(str(solution), source)))


def solver_of_text(text: str, source: str) -> str:
    return solver_name(int(text) if re.fullmatch(r"[0-9]{1,18}", text) else text, source)


def find_by_environment(environment: Environment, usual: Race, solver: SolverSpec) -> Find:
    if not solver.provider.chooses and (off := [name for name in _FAMILY_SWITCHES if environment.get(name, is_off)]):
        environment.note(f"{', '.join(off)} can switch off only MIOpen's solvers, so all of mdriver's remain")
    race = {None: usual, 1: Race.ALWAYS, 2: Race.NEVER}.get(environment.get(FIND_MODE, _FIND_MODE))
    find, adjust = Find(race or Race.IF_UNKNOWN), environment.get(WORKSPACE, number(), 0)
    if 2 <= adjust <= _LARGEST_DIVISOR:
        return replace(find, workspace_divisor=adjust)
    return replace(find, workspace_limit={0: None, 1: 0}.get(adjust, adjust))


def variable_for_workspace(limit: int) -> str:
    return f"{WORKSPACE}={limit if limit > _LARGEST_DIVISOR else 1}"


def policy(exhaustive: bool, given: Tuning) -> Tuning:
    return Tuning.SEARCH_DB_UPDATE if exhaustive and given <= Tuning.NONE else given
