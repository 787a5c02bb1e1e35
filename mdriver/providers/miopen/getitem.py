"""getitem through MIOpen. It gets the view as a strided tensor, since it ignores where a slice starts."""

from ctypes import c_uint
from dataclasses import replace

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.ops.getitem.problem import Getitem
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import ints, pointers, tensor_descriptor
from mdriver.providers.miopen.lib.signatures import HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned, too_many_axes
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "GetGetitemWorkspaceSize": (HANDLE, c_uint, HOST, HOST),
        "GetitemBackward": (
            HANDLE,
            *WORKSPACE,
            *TENSOR,
            c_uint,
            HOST,
            HOST,
            *TENSOR * 2,
            c_uint,
            HOST,
            c_uint,
            HOST,
            c_uint,
        ),
    }
)


class MIOpenGetitem(MIOpenSolver[Getitem]):
    def refusal(self, problem: Getitem, device: DeviceInfo) -> str | None:
        if len(problem.axes) > 1:
            return "MIOpen reads past the first descriptor when it compares several index tensors"
        return too_many_axes(problem)

    def plan(self, problem: Getitem, device: DeviceInfo) -> Plan:
        miopen, descriptors, (*_, dx, error) = handle.current(), described(problem), problem.tensors
        view = tensor_descriptor(replace(dx, shape=problem.view_shape).with_strides(problem.view_strides))
        of_indices = pointers([descriptors["index1"]])
        workspace = miopen.library.size("GetGetitemWorkspaceSize", miopen, 1, of_indices)

        def bind(on: Operands) -> Call:
            at_dx, at_error = (address or 0 for address in on.addresses("dx error"))
            inputs = *on.tensors("dy"), 1, of_indices, pointers(on.addresses("index1"))
            outputs = view, at_dx + problem.view_start * dx.dtype.size, *on.tensors("error")
            axes, no_slices = (1, ints(problem.axes)), (0, None, 0)
            call = miopen.call("GetitemBackward", *on.workspace, *inputs, *outputs, *axes, *no_slices)

            def run() -> None:
                miopen.device.queue_set(at_dx, 0, dx.size)
                miopen.device.queue_set(at_error, 0, error.size)
                call.run()

            return replace(call, run=run)

        return planned(descriptors, bind, workspace, allow=[Allowance.NARROW_SUMS])


SOLVER = MIOpenGetitem()
