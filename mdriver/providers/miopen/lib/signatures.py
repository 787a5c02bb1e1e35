"""The C functions that mdriver calls, with their arguments' types. All return a status. Each op declares its own."""

from collections import ChainMap
from ctypes import c_bool, c_double, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

# All four are pointers: to the library's own objects, to device memory, and to the host's.
HANDLE = DESC = DATA = HOST = c_void_p
TENSOR = (DESC, DATA)
WORKSPACE = (DATA, c_size_t)
ENUM = c_int

Signatures = dict[str, tuple[Any, ...]]

_DESCRIPTORS = ("Tensor", "Convolution", "Activation", "Pooling", "LRN", "ReduceTensor", "Dropout")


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
    "SetActivationDescriptor": (DESC, ENUM, *[c_double] * 3),
}
OF_ROCM_7: Signatures = {
    "SetTuningPolicy": (HANDLE, ENUM),
    "GetSolverName": (c_uint64, HOST, c_size_t),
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
SIGNATURES = ChainMap(OF_ROCM_6, OF_ROCM_7, OF_ROCBLAS)


def declare(signatures: Signatures, since_rocm_7: Signatures | None = None) -> None:
    OF_ROCM_6.update(signatures)
    OF_ROCM_7.update(since_rocm_7 or {})


def symbol_of(name: str) -> str:
    return name if name in OF_ROCBLAS else f"miopen{name}"
