"""What the solver of each op is made of."""

from collections.abc import Callable, Mapping
from typing import Any

from mdriver.core.plan import WORKSPACE, Call, Plan
from mdriver.core.problem import Problem
from mdriver.core.solver import P, Solver
from mdriver.providers.miopen.lib.descriptors import DATA_TYPES, Descriptor, tensor_descriptor
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Buffers

Descriptors = Mapping[str, Descriptor]


class MIOpenSolver(Solver[P]):
    """Its `refusal` loads nothing. What only the library can refuse, `plan` or the first call raises."""

    name = "miopen"


def too_many_axes(problem: Problem) -> str | None:
    """For a `refusal`, where the library would pass over those beyond the fifth."""
    return "MIOpen takes at most 5 axes here" if any(len(tensor.shape) > 5 for tensor in problem.tensors) else None


class Absent(MIOpenSolver[Problem]):
    def refusal(self, problem: Problem, device: DeviceInfo) -> str:
        return f"mdriver cannot run {problem.op} through MIOpen"


def described(problem: Problem) -> dict[str, Descriptor]:
    """Its tensors, but for masks and unsigned indices, which the library takes as plain memory."""
    return {t.name: tensor_descriptor(t) for t in problem.tensors if t.dtype.name in DATA_TYPES}


class Operands:
    """A problem's buffers, in the forms in which the library takes them."""

    def __init__(self, descriptors: Descriptors, buffers: Buffers, workspace: int = 0) -> None:
        self._descriptors, self._buffers = descriptors, buffers
        self.workspace = (buffers[WORKSPACE] if workspace else None), workspace

    def tensors(self, names: str) -> list[Any]:
        """Each one's descriptor and address. Both are null for one that the problem lacks."""
        return [part for name in names.split() for part in (self._descriptors.get(name), self._buffers.get(name))]

    def addresses(self, names: str) -> list[int | None]:
        """Null for one that the problem lacks."""
        return [self._buffers.get(name) for name in names.split()]


def planned(descriptors: Descriptors, bind: Callable[[Operands], Call], workspace: int = 0, **fields: Any) -> Plan:
    """The order of the library's additions is unknown, so no chain is declared."""
    return Plan(
        call=lambda buffers, stream: bind(Operands(descriptors, buffers, workspace)),
        workspace=workspace,
        compiles=True,
        **fields,
    )
