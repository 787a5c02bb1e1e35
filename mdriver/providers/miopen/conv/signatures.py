"""The functions and structures of MIOpen's convolutions."""

from ctypes import Structure, c_bool, c_float, c_int, c_size_t, c_uint64

from mdriver.providers.miopen.lib.signatures import DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, Signatures, declare


class AlgorithmPerformance(Structure):
    _fields_ = (("algorithm", c_int), ("time", c_float), ("memory", c_size_t))


class ConvolutionSolution(Structure):
    _fields_ = (("time", c_float), ("workspace_size", c_size_t), ("solution_id", c_uint64), ("algorithm", c_int))


_CONV = (HANDLE, DESC, DESC, DESC, DESC)
_CONV_DATA = (*TENSOR, *TENSOR, DESC, *TENSOR)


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


declare(
    {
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
    }
)
