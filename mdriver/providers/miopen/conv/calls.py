"""One direction of a convolution in MIOpen's terms: its descriptors, and the functions that take them."""

import contextlib
import ctypes
from functools import partial
from typing import Any

from mdriver.base.errors import UnsupportedError
from mdriver.core.plan import Call
from mdriver.core.tensor import FP16
from mdriver.ops.conv import Conv
from mdriver.providers.miopen.conv.signatures import AlgorithmPerformance, ConvolutionSolution
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import DATA_TYPES, ONE, ZERO, Descriptor, ints
from mdriver.providers.miopen.lib.solver import Descriptors, Operands, described
from mdriver.runtime.device import DeviceInfo

# The name, the operands and the result. Forward takes w first, except in Find and in the call that follows it.
_DIRECTIONS = {
    "fwd": ("Forward", "x w", "w x", "y"),
    "bwd": ("BackwardData", "dy w", "dy w", "dx"),
    "wrw": ("BackwardWeights", "dy x", "dy x", "dw"),
}
_FP16_ALTERNATIVE, _MATH_TYPE = 0, 3  # attributes
_REQUESTED_ALGORITHMS = 2  # as by the original


def convolution_descriptor(problem: Conv, tensors: Descriptors, device: DeviceInfo) -> Descriptor:
    def each(field: str) -> Any:
        return ints(getattr(axis, field) for axis in problem.axes)

    convolution, rank = Descriptor("ConvolutionDescriptor"), len(problem.axes)
    convolution.set("InitConvolutionNdDescriptor", rank, *map(each, ("pad", "stride", "dilation")), problem.transposed)
    convolution.set("SetConvolutionGroupCount", problem.groups)
    if problem.transposed:
        convolution.set("SetTransposeConvNdOutputPadding", rank, each("output_pad"))
    library = handle.current().library
    with contextlib.suppress(UnsupportedError):  # a release without this attribute has no TF32 either
        library.call("SetConvolutionAttribute", convolution, _MATH_TYPE, not problem.tf32, quietly=True)
    if device.arch == "gfx90a" and problem.dtype == FP16:  # else its gradients round the operands to bf16
        convolution.set("SetConvolutionAttribute", _FP16_ALTERNATIVE, 0)

    x, w = (tensors.get(name) or tensors[f"d{name}"] for name in "xw")
    shape, expected = (ctypes.c_int * (2 + rank))(), problem.tensor("y").shape
    convolution.set("GetConvolutionNdForwardOutputDim", x, w, ctypes.byref(ctypes.c_int()), shape)
    if tuple(shape[2:]) != expected[2:]:  # it would run all the same
        raise UnsupportedError(f"MIOpen gives y the size {tuple(shape[2:])}, and not {expected[2:]}")
    return convolution


class Direction:
    def __init__(self, problem: Conv) -> None:
        self.miopen = handle.current()
        self.library, self.descriptors = self.miopen.library, described(problem)
        for operand in problem.operands:
            if (cast := problem.arithmetic_type(operand)) != operand.dtype:
                self.descriptors[operand.name].set("SetTensorCastType", DATA_TYPES[cast.name])
        self._convolution = convolution_descriptor(problem, self.descriptors, self.miopen.device.info)
        direction, self._for_find, self._for_immediate, self._result = _DIRECTIONS[problem.pass_name]
        self._name = f"Convolution{direction}"
        operands = (self.descriptors[name] for name in self._for_immediate.split())
        self._query = self.miopen, *operands, self._convolution, self.descriptors[self._result]

    def find_workspace(self) -> int:
        return self.library.size(f"{self._name}GetWorkSpaceSize", *self._query)

    def find(self, on: Operands, exhaustive: bool) -> tuple[AlgorithmPerformance, str]:
        """The best algorithm, and what the library wrote meanwhile."""
        tensors = *on.tensors(self._for_find), self._convolution, *on.tensors(self._result)
        found, count = (AlgorithmPerformance * _REQUESTED_ALGORITHMS)(), ctypes.c_int()
        arguments = self.miopen, *tensors, len(found), ctypes.byref(count), found, *on.workspace, exhaustive
        written = self.library.call(f"Find{self._name}Algorithm", *arguments)
        self.library.synchronize()
        if not count.value:
            raise UnsupportedError("MIOpen's Find returned no algorithm")
        return found[0], written

    def by_algorithm(self, on: Operands, algorithm: int) -> Call:
        operands, result = on.tensors(self._for_find), on.tensors(self._result)
        return self.miopen.call(self._name, ONE, *operands, self._convolution, algorithm, ZERO, *result, *on.workspace)

    def solutions(self) -> list[ConvolutionSolution]:
        """The best first."""
        if not (most := self.library.size(f"{self._name}GetSolutionCount", *self._query)):
            return []
        solutions, count = (ConvolutionSolution * most)(), ctypes.c_size_t()
        self.library.call(f"{self._name}GetSolution", *self._query, most, ctypes.byref(count), solutions)
        return list(solutions[: count.value])

    def compile(self, solution: int) -> int:
        """Returns the size of its workspace."""
        workspace = self.library.size(f"{self._name}GetSolutionWorkspaceSize", *self._query, solution)
        build = partial(self.library.call, f"{self._name}CompileSolution", *self._query, solution)
        self.miopen.device.watchdog.watch(build, compiles=True)
        return workspace

    def immediate(self, on: Operands, solution: int) -> Call:
        tensors = *on.tensors(self._for_immediate), self._convolution, *on.tensors(self._result)
        return self.miopen.call(f"{self._name}Immediate", *tensors, *on.workspace, solution)
