"""bnorm through MIOpen, by the newest function of those that can run the problem."""

from ctypes import c_double
from dataclasses import replace

from mdriver.base.errors import UnsupportedError
from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.core.tensor import FP32
from mdriver.ops.bnorm import BatchNorm
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import ONE, ZERO, activation_descriptor, tensor_descriptor
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

_BNORM = (HANDLE, ENUM, HOST, HOST, *TENSOR, *TENSOR)
_BNORM_GRADIENT = (HANDLE, ENUM, *[HOST] * 4, *TENSOR * 3)
_PARAMETERS = (DESC,) * 4
_SAVED = (c_double, DATA, DATA)  # after eps
_TRAINING = (DATA, DATA, c_double, DATA, DATA)

declare(
    {
        "BatchNormalizationForwardTraining": (*_BNORM, DESC, *_TRAINING, *_SAVED),
        "BatchNormalizationForwardTraining_V2": (*_BNORM, *_PARAMETERS, *_TRAINING, *_SAVED),
        "BatchNormalizationForwardInference": (*_BNORM, DESC, *[DATA] * 4, c_double),
        "BatchNormalizationForwardInference_V2": (*_BNORM, *_PARAMETERS, *[DATA] * 4, c_double),
        "BatchNormalizationBackward": (*_BNORM_GRADIENT, DESC, *[DATA] * 3, *_SAVED),
        "BatchNormalizationBackward_V2": (*_BNORM_GRADIENT, *_PARAMETERS, *[DATA] * 3, *_SAVED),
    },
    since_rocm_7={
        "BatchNormForwardTrainingActivation": (*_BNORM, *_PARAMETERS, *_TRAINING, *_SAVED, DESC),
        "BatchNormalizationForwardTraining_V3": (*_BNORM, *_PARAMETERS, *_TRAINING, DATA, DATA, *_SAVED),
        "BatchNormForwardTrainingActivation_V2": (*_BNORM, *_PARAMETERS, *_TRAINING, DATA, DATA, *_SAVED, DESC),
        "BatchNormForwardInferenceActivation": (*_BNORM, *_PARAMETERS, *[DATA] * 4, c_double, DESC),
        "BatchNormalizationForwardInferenceInvVariance": (*_BNORM, *_PARAMETERS, *[DATA] * 4),
        "BatchNormForwardInferenceActivationInvVariance": (*_BNORM, *_PARAMETERS, *[DATA] * 4, DESC),
        "BatchNormBackwardActivation": (*_BNORM_GRADIENT, *_PARAMETERS, *[DATA] * 4, *_SAVED, DESC),
    },
)

# By the pass, and whether it has -Q 1 or -I 1: the function without an activation, and the one with.
_FUNCTIONS = {
    ("train", False): ("BatchNormalizationForwardTraining_V2", "BatchNormForwardTrainingActivation"),
    ("train", True): ("BatchNormalizationForwardTraining_V3", "BatchNormForwardTrainingActivation_V2"),
    ("infer", False): ("BatchNormalizationForwardInference_V2", "BatchNormForwardInferenceActivation"),
    ("infer", True): (
        "BatchNormalizationForwardInferenceInvVariance",
        "BatchNormForwardInferenceActivationInvVariance",
    ),
    ("bwd", False): ("BatchNormalizationBackward_V2", "BatchNormBackwardActivation"),
}


class MIOpenBatchNorm(MIOpenSolver[BatchNorm]):
    def plan(self, problem: BatchNorm, device: DeviceInfo) -> Plan:
        miopen, descriptors = handle.current(), described(problem)
        name = _FUNCTIONS[problem.pass_name, problem.ping_pong or problem.inverse_variance][bool(problem.activation)]
        statistic = tensor_descriptor(replace(problem.tensors[1], dtype=FP32))
        parameters = [descriptors["scale"], descriptors["scale"], statistic, statistic]
        if name.startswith("BatchNormalization") and name.endswith("_V2") and not miopen.library.has(name):
            if problem.types.parameter != FP32:
                raise UnsupportedError(f"a 16-bit scale needs miopen{name}, which {miopen.library.path} lacks")
            name, parameters = name.removesuffix("_V2"), [statistic]
        miopen.library.function(name)
        activation = [activation_descriptor(problem.activation)] if problem.activation else []
        rest = {"train": _training, "infer": _inference, "bwd": _gradient}[problem.pass_name]

        def bind(on: Operands) -> Call:
            blends, tensors = ([ONE, ZERO] * 2, "x dy dx") if problem.pass_name == "bwd" else ([ONE, ZERO], "x y")
            arguments = *blends, *on.tensors(tensors), *parameters, *rest(problem, on), *activation
            return miopen.call(name, problem.spatial, *arguments)

        return planned(descriptors, bind, allow=[Allowance.ONE_PASS_VARIANCE])


def _training(problem: BatchNorm, on: Operands) -> list[object]:
    running = on.addresses("old_running_mean old_running_var " * problem.ping_pong + "running_mean running_var")
    saved = on.addresses("saved_mean saved_inv")
    return [*on.addresses("scale bias"), problem.momentum, *running, problem.epsilon, *saved]


def _inference(problem: BatchNorm, on: Operands) -> list[object]:
    if problem.inverse_variance:
        return [*on.addresses("scale bias est_mean est_inv")]
    return [*on.addresses("scale bias est_mean est_var"), problem.epsilon]


def _gradient(problem: BatchNorm, on: Operands) -> list[object]:
    parameters = on.addresses("scale bias dscale dbias" if problem.activation else "scale dscale dbias")
    return [*parameters, problem.epsilon, *on.addresses("saved_mean saved_inv")]


SOLVER = MIOpenBatchNorm()
