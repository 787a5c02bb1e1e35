"""lrn through MIOpen."""

from ctypes import c_bool, c_double, c_uint

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Narrowing, Plan
from mdriver.ops.lrn import Lrn
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import ONE, ZERO, Descriptor
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "SetLRNDescriptor": (DESC, ENUM, c_uint, *[c_double] * 3),
        "LRNGetWorkSpaceSize": (DESC, HOST),
        "LRNForward": (HANDLE, DESC, HOST, *TENSOR, HOST, *TENSOR, c_bool, DATA),
        "LRNBackward": (HANDLE, DESC, HOST, *TENSOR * 3, HOST, *TENSOR, DATA),
    }
)


class MIOpenLrn(MIOpenSolver[Lrn]):
    def refusal(self, problem: Lrn, device: DeviceInfo) -> str | None:
        return None if problem.k else "MIOpen takes no K of 0"

    def plan(self, problem: Lrn, device: DeviceInfo) -> Plan:
        miopen, descriptors, size = handle.current(), described(problem), problem.tensors[0].size
        settings = problem.cross, problem.window, problem.alpha, problem.beta, problem.k
        lrn = Descriptor("LRNDescriptor").set("SetLRNDescriptor", *settings)
        scales_size = miopen.library.size("LRNGetWorkSpaceSize", descriptors["x"]) if problem.backward else 0

        def forward(on: Operands) -> Call:
            return miopen.call("LRNForward", lrn, ONE, *on.tensors("x"), ZERO, *on.tensors("y"), False, None)

        def backward(on: Operands) -> Call:
            """It needs y and the scales of a forward pass, which runs now, outside the timing."""
            y, scales = (descriptors["x"], miopen.scratch("y", size)), miopen.scratch("scales", scales_size)
            miopen.call("LRNForward", lrn, ONE, *on.tensors("x"), ZERO, *y, True, scales).run()
            return miopen.call("LRNBackward", lrn, ONE, *y, *on.tensors("dy x"), ZERO, *on.tensors("dx"), scales)

        return planned(
            descriptors,
            backward if problem.backward else forward,
            own_memory=(size + scales_size) * problem.backward,
            allow=[Allowance.NARROW_MATH, Allowance.ONE_PASS_VARIANCE],  # it keeps running sums
            narrowing=Narrowing(chain=problem.terms),
        )


SOLVER = MIOpenLrn()
