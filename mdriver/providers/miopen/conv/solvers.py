"""The ways to run a convolution through MIOpen."""

from collections.abc import Callable

from mdriver.core.plan import Call, Narrowing, Plan
from mdriver.ops.conv import Conv
from mdriver.providers.miopen.conv.calls import Direction
from mdriver.providers.miopen.conv.families import direction_of, family_of, widest_family
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import ONE, ZERO
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.providers.miopen.solver_names import NAMES
from mdriver.runtime.device import DeviceInfo


class MIOpenConv(MIOpenSolver[Conv]):
    """Runs the bias. For a convolution it stands for the solver that the library will choose."""

    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        if problem.is_bias:
            plain = problem.vector == 1 and problem.layouts[-1].startswith("NC") and not problem.dtype.whole
            return None if plain else "MIOpen's bias is only for floating-point tensors with their channels first"
        return "MIOpen's Find and immediate mode take no alpha or beta but 1 and 0" if problem.blends else None

    def plan(self, problem: Conv, device: DeviceInfo) -> Plan:
        miopen, forward = handle.current(), problem.pass_name == "bias_fwd"
        name, source, result = ("Forward", "b", "y") if forward else ("Backward", "dy", "db")

        def bind(on: Operands) -> Call:
            return miopen.call(f"Convolution{name}Bias", ONE, *on.tensors(source), ZERO, *on.tensors(result))

        return planned(described(problem), bind)

    def _planned(self, problem: Conv, direction: Direction, bind: Callable[[Operands], Call], workspace: int) -> Plan:
        if self.id in NAMES:
            family, notes = family_of(NAMES[self.id], problem, direction.miopen.device.info), []
        else:
            family = widest_family(self.algorithm)
            notes = ["Note: mdriver does not know this solver, so it gets the widest allowances of its algorithm."]
        bounds = {"narrowing": Narrowing(family.parts), "magnification": family.magnification}
        return planned(direction.descriptors, bind, workspace, notes=notes, allow=family.allowances, **bounds)


class ConvSolution(MIOpenConv):
    """By its id, in immediate mode."""

    def __init__(self, number: int, algorithm: int = -1, name: str = "") -> None:
        self.id, self.algorithm, self.name = number, algorithm, name or NAMES.get(number, f"solver{number}")

    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        """The library would launch a kernel of another direction, and report success."""
        if direction_of(self.name) not in (None, problem.plain.direction):
            exchanged = ", as a transposed convolution exchanges fwd and bwd" * problem.transposed
            return f"it computes {direction_of(self.name)}, and this pass is {problem.plain.direction}{exchanged}"
        return super().refusal(problem, device)

    def plan(self, problem: Conv, device: DeviceInfo) -> Plan:
        direction = Direction(problem)
        return self._planned(
            problem, direction, lambda on: direction.immediate(on, self.id), direction.compile(self.id)
        )


class ConvAlgorithm(MIOpenConv):
    """Find's choice, where the library does not tell which solver that is."""

    name = "UNKNOWN"

    def __init__(self, algorithm: int, workspace: int) -> None:
        self.algorithm, self._workspace = algorithm, workspace

    def plan(self, problem: Conv, device: DeviceInfo) -> Plan:
        direction = Direction(problem)
        return self._planned(problem, direction, lambda on: direction.by_algorithm(on, self.algorithm), self._workspace)
