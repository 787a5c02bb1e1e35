"""The C functions that mdriver calls, each with its arguments' types. All return a status."""

from ctypes import Structure, c_bool, c_double, c_float, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any


class AlgorithmPerformance(Structure):
    _fields_ = (("algorithm", c_int), ("time", c_float), ("memory", c_size_t))


class ConvolutionSolution(Structure):
    _fields_ = (("time", c_float), ("workspace_size", c_size_t), ("solution_id", c_uint64), ("algorithm", c_int))


# All four are pointers: to the library's own objects, to device memory, and to the host's.
HANDLE = DESC = DATA = HOST = c_void_p
TENSOR = (DESC, DATA)
WORKSPACE = (DATA, c_size_t)
ENUM = c_int

Signatures = dict[str, tuple[Any, ...]]

_DESCRIPTORS = ("Tensor", "Convolution", "Activation", "Pooling", "LRN", "ReduceTensor", "Dropout")
_CONV = (HANDLE, DESC, DESC, DESC, DESC)
_CONV_DATA = (*TENSOR, *TENSOR, DESC, *TENSOR)
_BNORM = (HANDLE, ENUM, HOST, HOST, *TENSOR, *TENSOR)
_BNORM_GRADIENT = (HANDLE, ENUM, *[HOST] * 4, *TENSOR * 3)
_PARAMETERS = (DESC,) * 4
_SAVED = (c_double, DATA, DATA)  # after eps
_TRAINING = (DATA, DATA, c_double, DATA, DATA)


def _convolution(direction: str) -> Signatures:
    name = f"Convolution{direction}"
    return {
        f"{name}GetWorkSpaceSize": (*_CONV, HOST),
        f"Find{name}Algorithm": (HANDLE, *_CONV_DATA, c_int, HOST, HOST, *WORKSPACE, c_bool),
        name: (HANDLE, HOST, *TENSOR, *TENSOR, DESC, ENUM, HOST, *TENSOR, *WORKSPACE),
        f"{name}GetSolutionCount": (*_CONV, HOST),
        f"{name}GetSolution": (*_CONV, c_size_t, HOST, HOST),
        f"{name}GetSolutionWorkspaceSize": (*_CONV, c_uint64, HOST),
        f"{name}CompileSolution": (*_CONV, c_uint64),
        f"{name}Immediate": (HANDLE, *_CONV_DATA, *WORKSPACE, c_uint64),
    }


# By their names without "miopen".
OF_ROCM_6: Signatures = {
    "GetVersion": (HOST, HOST, HOST),
    "CreateWithStream": (HOST, DESC),
    "Destroy": (HANDLE,),
    "EnableProfiling": (HANDLE, c_bool),
    "GetKernelTime": (HANDLE, HOST),
    **{f"Create{kind}Descriptor": (HOST,) for kind in _DESCRIPTORS},
    **{f"Destroy{kind}Descriptor": (DESC,) for kind in _DESCRIPTORS},
    "SetTensorDescriptorV2": (DESC, ENUM, c_int, HOST, HOST),
    "SetNdTensorDescriptorWithLayout": (DESC, ENUM, ENUM, HOST, c_int),
    "SetTensorCastType": (DESC, ENUM),
    "InitConvolutionNdDescriptor": (DESC, c_int, HOST, HOST, HOST, ENUM),
    "SetConvolutionGroupCount": (DESC, c_int),
    "SetTransposeConvNdOutputPadding": (DESC, c_int, HOST),
    "SetConvolutionAttribute": (DESC, ENUM, c_int),
    "GetConvolutionNdForwardOutputDim": (DESC, DESC, DESC, HOST, HOST),
    **_convolution("Forward"),
    **_convolution("BackwardData"),
    **_convolution("BackwardWeights"),
    "ConvolutionForwardBias": (HANDLE, HOST, *TENSOR, HOST, *TENSOR),
    "ConvolutionBackwardBias": (HANDLE, HOST, *TENSOR, HOST, *TENSOR),
    "BatchNormalizationForwardTraining": (*_BNORM, DESC, *_TRAINING, *_SAVED),
    "BatchNormalizationForwardTraining_V2": (*_BNORM, *_PARAMETERS, *_TRAINING, *_SAVED),
    "BatchNormalizationForwardInference": (*_BNORM, DESC, *[DATA] * 4, c_double),
    "BatchNormalizationForwardInference_V2": (*_BNORM, *_PARAMETERS, *[DATA] * 4, c_double),
    "BatchNormalizationBackward": (*_BNORM_GRADIENT, DESC, *[DATA] * 3, *_SAVED),
    "BatchNormalizationBackward_V2": (*_BNORM_GRADIENT, *_PARAMETERS, *[DATA] * 3, *_SAVED),
    "SetActivationDescriptor": (DESC, ENUM, *[c_double] * 3),
    "ActivationForward": (HANDLE, DESC, HOST, *TENSOR, HOST, *TENSOR),
    "ActivationBackward": (HANDLE, DESC, HOST, *TENSOR * 3, HOST, *TENSOR),
    "SetNdPoolingDescriptor": (DESC, ENUM, c_int, HOST, HOST, HOST),
    "SetPoolingIndexType": (DESC, ENUM),
    "SetPoolingWorkSpaceIndexMode": (DESC, ENUM),
    "GetPoolingNdForwardOutputDim": (DESC, DESC, c_int, HOST),
    "PoolingGetWorkSpaceSizeV2": (DESC, DESC, HOST),
    "PoolingForward": (HANDLE, DESC, HOST, *TENSOR, HOST, *TENSOR, c_bool, *WORKSPACE),
    "PoolingBackward": (HANDLE, DESC, HOST, *TENSOR * 3, HOST, *TENSOR, DATA),
    "SoftmaxForward_V2": (HANDLE, HOST, *TENSOR, HOST, *TENSOR, ENUM, ENUM),
    "SoftmaxBackward_V2": (HANDLE, HOST, *TENSOR * 2, HOST, *TENSOR, ENUM, ENUM),
    "SetLRNDescriptor": (DESC, ENUM, c_uint, *[c_double] * 3),
    "LRNGetWorkSpaceSize": (DESC, HOST),
    "LRNForward": (HANDLE, DESC, HOST, *TENSOR, HOST, *TENSOR, c_bool, DATA),
    "LRNBackward": (HANDLE, DESC, HOST, *TENSOR * 3, HOST, *TENSOR, DATA),
    "SetTensor": (HANDLE, *TENSOR, HOST),
    "ScaleTensor": (HANDLE, *TENSOR, HOST),
    "OpTensor": (HANDLE, ENUM, *(HOST, *TENSOR) * 3),
    "SetReduceTensorDescriptor": (DESC, *[ENUM] * 5),
    "GetReductionWorkspaceSize": (HANDLE, DESC, DESC, DESC, HOST),
    "ReduceTensor": (HANDLE, DESC, DATA, c_size_t, *WORKSPACE, HOST, *TENSOR, HOST, *TENSOR),
    "DropoutGetStatesSize": (HANDLE, HOST),
    "SetDropoutDescriptor": (DESC, HANDLE, c_float, DATA, c_size_t, c_uint64, c_bool, c_bool, ENUM),
    "DropoutForward": (HANDLE, DESC, DESC, *TENSOR * 2, DATA, c_size_t),
    "DropoutBackward": (HANDLE, DESC, DESC, *TENSOR * 2, DATA, c_size_t),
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
    "LayerNormForward": (HANDLE, ENUM, *TENSOR * 3, c_float, c_int, *TENSOR * 3),
    "AddLayerNormForward": (HANDLE, ENUM, *TENSOR * 4, c_float, c_int, *TENSOR * 3),
    "GroupNormForward": (HANDLE, ENUM, *TENSOR * 3, c_uint64, c_float, *TENSOR * 3),
    "T5LayerNormForward": (HANDLE, ENUM, *TENSOR * 2, c_float, *TENSOR * 2),
    "GetT5LayerNormBackwardWorkspaceSize": (HANDLE, ENUM, *[DESC] * 6, HOST),
    "T5LayerNormBackward": (HANDLE, ENUM, *WORKSPACE, *TENSOR * 6),
}
OF_ROCM_7: Signatures = {
    "SetTuningPolicy": (HANDLE, ENUM),
    "GetSolverName": (c_uint64, HOST, c_size_t),
    "BatchNormForwardTrainingActivation": (*_BNORM, *_PARAMETERS, *_TRAINING, *_SAVED, DESC),
    "BatchNormalizationForwardTraining_V3": (*_BNORM, *_PARAMETERS, *_TRAINING, DATA, DATA, *_SAVED),
    "BatchNormForwardTrainingActivation_V2": (*_BNORM, *_PARAMETERS, *_TRAINING, DATA, DATA, *_SAVED, DESC),
    "BatchNormForwardInferenceActivation": (*_BNORM, *_PARAMETERS, *[DATA] * 4, c_double, DESC),
    "BatchNormalizationForwardInferenceInvVariance": (*_BNORM, *_PARAMETERS, *[DATA] * 4),
    "BatchNormForwardInferenceActivationInvVariance": (*_BNORM, *_PARAMETERS, *[DATA] * 4, DESC),
    "BatchNormBackwardActivation": (*_BNORM_GRADIENT, *_PARAMETERS, *[DATA] * 4, *_SAVED, DESC),
    "ExecuteFusionPlan_v2": (HANDLE, DESC, *TENSOR * 2, DESC, *WORKSPACE),
    "GetLayerNormBackwardWorkspaceSize": (HANDLE, ENUM, *[DESC] * 5, c_int, *[DESC] * 3, HOST),
    "LayerNormBackward": (HANDLE, ENUM, *WORKSPACE, *TENSOR * 5, c_int, *TENSOR * 3),
}

_PRODUCT = (HANDLE, ENUM, ENUM, c_int, c_int, c_int, HOST)
_MATRIX = (DATA, ENUM, c_int)
_MATRICES = (*_MATRIX, c_int64)
_METHOD = (ENUM, ENUM, c_int, c_uint)
OF_ROCBLAS: Signatures = {
    "rocblas_create_handle": (HOST,),
    "rocblas_destroy_handle": (HANDLE,),
    "rocblas_set_stream": (HANDLE, DESC),
    "rocblas_gemm_ex": (*_PRODUCT, *_MATRIX * 2, HOST, *_MATRIX * 2, *_METHOD),
    "rocblas_gemm_strided_batched_ex": (*_PRODUCT, *_MATRICES * 2, HOST, *_MATRICES * 2, c_int, *_METHOD),
}
SIGNATURES = OF_ROCM_6 | OF_ROCM_7 | OF_ROCBLAS


def symbol_of(name: str) -> str:
    return name if name in OF_ROCBLAS else f"miopen{name}"
