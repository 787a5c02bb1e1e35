"""CBAInfer through one of MIOpen's fusion plans."""

import ctypes
from ctypes import c_double

from mdriver.base.errors import UnsupportedError
from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.ops.cbainfer import Fusion
from mdriver.ops.conv import Conv
from mdriver.ops.lib.epilogue import EPSILON, NORM_TENSORS, Norm
from mdriver.providers.miopen.conv.calls import convolution_descriptor
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import ONE, ZERO, Descriptor, activation_mode, refuse_bf16_before_rocm_7
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "CreateFusionPlan": (HOST, ENUM, DESC),
        "DestroyFusionPlan": (DESC,),
        "CreateOpConvForward": (DESC, HOST, DESC, DESC),
        "CreateOpBiasForward": (DESC, HOST, DESC),
        "CreateOpBatchNormInference": (DESC, HOST, ENUM, DESC),
        "CreateOpActivationForward": (DESC, HOST, ENUM),
        "CompileFusionPlan": (HANDLE, DESC),
        "FusionPlanGetWorkSpaceSize": (HANDLE, DESC, HOST, ENUM),
        "CreateOperatorArgs": (HOST,),
        "DestroyOperatorArgs": (DESC,),
        "SetOpArgsConvForward": (DESC, DESC, HOST, HOST, DATA),
        "SetOpArgsBiasForward": (DESC, DESC, HOST, HOST, DATA),
        "SetOpArgsBatchNormInference": (DESC, DESC, HOST, HOST, *[DATA] * 4, c_double),
        "SetOpArgsActivForward": (DESC, DESC, HOST, HOST, *[c_double] * 3),
        "ExecuteFusionPlan": (HANDLE, DESC, *TENSOR * 2, DESC),
    },
    since_rocm_7={
        "ExecuteFusionPlan_v2": (HANDLE, DESC, *TENSOR * 2, DESC, *WORKSPACE),
    },
)

_VERTICAL, _DIRECT = 0, 1  # the plan's direction, and the algorithm by which its workspace is asked for


class MIOpenFusion(MIOpenSolver[Fusion]):
    def plan(self, problem: Fusion, device: DeviceInfo) -> Plan:
        miopen, descriptors, activation = handle.current(), described(problem), problem.epilogue.activation
        if not problem.stages.Convolution:
            refuse_bf16_before_rocm_7(problem.y.dtype, problem.name)
        library, fusion = miopen.library, Descriptor("FusionPlan", _VERTICAL, descriptors["x"])
        stages: list[tuple[str, ctypes.c_void_p, str, tuple[float, ...]]] = []

        def add(created_as: str, *settings: object, set_as: str, tensors: str, numbers: tuple[float, ...] = ()) -> None:
            operator = ctypes.c_void_p()
            fusion.set(f"CreateOp{created_as}", ctypes.byref(operator), *settings)
            stages.append((f"SetOpArgs{set_as}", operator, tensors, numbers))

        if convolves := isinstance(problem.core, Conv):
            convolution = convolution_descriptor(problem.core, descriptors, device)
            add("ConvForward", convolution, descriptors["w"], set_as="ConvForward", tensors="w")
        if problem.stages.Bias:
            add("BiasForward", descriptors["b"], set_as="BiasForward", tensors="b")
        if problem.stages.BatchNorm:
            norm, tensors = (problem.epilogue.norm is Norm.BY_CHANNEL, descriptors["scale"]), " ".join(NORM_TENSORS)
            add("BatchNormInference", *norm, set_as="BatchNormInference", tensors=tensors, numbers=(EPSILON,))
        if problem.stages.Activation:
            numbers = activation.alpha, activation.beta, activation.gamma
            add("ActivationForward", activation_mode(activation), set_as="ActivForward", tensors="", numbers=numbers)
        try:
            miopen.device.watchdog.watch(lambda: library.call("CompileFusionPlan", miopen, fusion), compiles=True)
        except UnsupportedError as error:
            raise UnsupportedError(f"MIOpen has no fused kernel for this problem ({error})") from error

        takes_workspace, workspace = convolves and library.has("ExecuteFusionPlan_v2"), ctypes.c_size_t()
        if takes_workspace:
            library.call("FusionPlanGetWorkSpaceSize", miopen, fusion, ctypes.byref(workspace), _DIRECT)

        def bind(on: Operands) -> Call:
            arguments = Descriptor("OperatorArgs")
            for name, operator, tensors, numbers in stages:
                arguments.set(name, operator, ONE, ZERO, *on.addresses(tensors), *numbers)
            if takes_workspace:
                return miopen.call("ExecuteFusionPlan_v2", fusion, *on.tensors("x y"), arguments, *on.workspace)
            return miopen.call("ExecuteFusionPlan", fusion, *on.tensors("x y"), arguments)

        # The library does not tell which solver it took, and some of them are Winograd's.
        allow = [Allowance.NARROW_MATH, *[Allowance.WINOGRAD] * convolves]
        return planned(descriptors, bind, workspace.value, allow=allow)


SOLVER = MIOpenFusion()
