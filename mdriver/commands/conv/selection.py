"""From -S, -s and the original's variables to the way in which a solver is chosen."""

import re
from dataclasses import replace

from mdriver.base.errors import UnsupportedError, UsageError, suggest
from mdriver.core.environment import boolean, named_number, variable
from mdriver.core.flags import integer
from mdriver.harness.job import Find, Race, Tuning
from mdriver.kernels.conv import SOLVERS
from mdriver.kernels.conv.solver import Algorithm

_FIND_MODE = named_number(NORMAL=1, FAST=2, HYBRID=3, DYNAMIC_HYBRID=5, TRUST_VERIFY=6, TRUST_VERIFY_FULL=7)
_FIND_ENFORCE = named_number(**{policy.name: policy.value for policy in Tuning if policy})
_ONLY_SOLVER = "MIOPEN_DEBUG_FIND_ONLY_SOLVER"
_WORKSPACE, _LARGEST_DIVISOR = "MIOPEN_DRIVER_CONV_WORKSPACE_SIZE_ADJUST", 16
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
    if isinstance(solution, int):
        raise UnsupportedError(f"{source}: solution {solution} does not exist here, nor does any of MIOpen's; {ours}")
    if _NAMES_OF_MIOPEN.fullmatch(solution):
        raise UnsupportedError(f"{source}: {solution} is a solver of MIOpen, and does not exist here; {ours}")
    raise UsageError(
        f"{source}: no solver is called {solution!r}; {ours}{suggest(solution, (s.name for s in SOLVERS))}"
    )


def solver_of_text(text: str, source: str) -> str:
    return solver_name(int(text) if re.fullmatch(r"[0-9]{1,18}", text) else text, source)


def find_by_environment(usual: Race) -> Find:
    race = {None: usual, 1: Race.ALWAYS, 2: Race.NEVER}.get(variable("MIOPEN_FIND_MODE", _FIND_MODE))
    find = Find(race or Race.IF_UNKNOWN, excluded=excluded_by_environment())
    adjust = variable(_WORKSPACE, integer(0), 0)
    if 2 <= adjust <= _LARGEST_DIVISOR:
        return replace(find, workspace_divisor=adjust)
    return replace(find, workspace_limit={0: None, 1: 0}.get(adjust, adjust))


def variable_for_workspace(limit: int) -> str:
    return f"{_WORKSPACE}={limit if limit > _LARGEST_DIVISOR else 1}"


def policy_by_environment(exhaustive: bool, given: Tuning = Tuning.DEFAULT) -> Tuning:
    policy = given or Tuning(variable("MIOPEN_FIND_ENFORCE", _FIND_ENFORCE, 0))
    return Tuning.SEARCH_DB_UPDATE if exhaustive and policy <= Tuning.NONE else policy


def excluded_by_environment() -> dict[str, str]:
    excluded = {}
    if only := variable(_ONLY_SOLVER, str):
        names = [solver_of_text(word.strip(), _ONLY_SOLVER) for word in only.strip(";").split(";")]
        excluded = {solver.name: f"{_ONLY_SOLVER} rules it out" for solver in SOLVERS if solver.name not in names}
    for algorithm in Algorithm:
        if not variable(name := f"MIOPEN_DEBUG_CONV_{algorithm.name}", boolean, True):
            excluded |= {solver.name: f"{name} is off" for solver in SOLVERS if solver.algorithm == algorithm}
    return excluded
