"""ctc through MIOpen, which takes the labels and the lengths from the host."""

from ctypes import addressof, c_bool, c_int, sizeof
from dataclasses import replace

from mdriver.core.plan import Call, Plan
from mdriver.ops.ctc import Ctc
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import DATA_TYPES, Descriptor, ints
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "CreateCTCLossDescriptor": (HOST,),
        "DestroyCTCLossDescriptor": (DESC,),
        "SetCTCLossDescriptor": (DESC, ENUM, c_int, c_bool),
        "GetCTCLossWorkspaceSize": (HANDLE, DESC, DESC, HOST, HOST, HOST, ENUM, DESC, HOST),
        "CTCLoss": (HANDLE, *TENSOR, HOST, HOST, HOST, DATA, *TENSOR, ENUM, DESC, *WORKSPACE),
    }
)

_DETERMINISTIC = 0


class MIOpenCtc(MIOpenSolver[Ctc]):
    def plan(self, problem: Ctc, device: DeviceInfo) -> Plan:
        miopen, descriptors = handle.current(), described(problem)
        settings = DATA_TYPES[problem.dtype.name], problem.blank, problem.applies_softmax
        method = _DETERMINISTIC, Descriptor("CTCLossDescriptor").set("SetCTCLossDescriptor", *settings)
        labels = ints(place % 2 for place in range(sum(problem.label_lengths) or 1))  # any that fit give the size
        on_host = labels, ints(problem.label_lengths), ints(problem.input_lengths)
        size = miopen.library.size(
            "GetCTCLossWorkspaceSize", miopen, descriptors["x"], descriptors["dx"], *on_host, *method
        )

        def bind(on: Operands) -> Call:
            (source, loss, dx), ragged = on.addresses("labels loss dx"), min(problem.input_lengths) < problem.steps
            assert source and dx
            call = miopen.call("CTCLoss", *on.tensors("x"), *on_host, loss, *on.tensors("dx"), *method, *on.workspace)

            def run() -> None:
                """The library leaves dx as it was behind a sample's end."""
                if ragged:
                    miopen.device.queue_set(dx, 0, problem.tensors[-1].size)
                call.run()

            return replace(
                call, run=run, set_up=lambda: miopen.device.download(addressof(labels), source, sizeof(labels))
            )

        return planned(descriptors, bind, size)


SOLVER = MIOpenCtc()
