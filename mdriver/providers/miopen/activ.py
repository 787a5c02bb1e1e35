"""activ through MIOpen."""

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.ops.activ import Activ
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import ONE, ZERO, activation_descriptor
from mdriver.providers.miopen.lib.signatures import DESC, HANDLE, HOST, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "ActivationForward": (HANDLE, DESC, HOST, *TENSOR, HOST, *TENSOR),
        "ActivationBackward": (HANDLE, DESC, HOST, *TENSOR * 3, HOST, *TENSOR),
    }
)


class MIOpenActiv(MIOpenSolver[Activ]):
    def plan(self, problem: Activ, device: DeviceInfo) -> Plan:
        miopen, activation = handle.current(), activation_descriptor(problem.activation)
        name, inputs, output = ("Backward", "y dy x", "dx") if problem.backward else ("Forward", "x", "y")

        def bind(on: Operands) -> Call:
            return miopen.call(f"Activation{name}", activation, ONE, *on.tensors(inputs), ZERO, *on.tensors(output))

        return planned(described(problem), bind, allow=[Allowance.NARROW_MATH])


SOLVER = MIOpenActiv()
