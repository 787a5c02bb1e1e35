"""What Python code opens to run convolutions."""

import os
from pathlib import Path
from typing import Any

from mdriver.api.conv import calls
from mdriver.api.conv.descriptor import Convolution, bias_problem, problem_of
from mdriver.api.conv.layer import Layer
from mdriver.api.conv.memory import Buffer, DeviceMemory
from mdriver.api.conv.tensors import TensorSpec, whole_number
from mdriver.base import machine
from mdriver.base.errors import UsageError
from mdriver.kernels.conv import FALLBACK
from mdriver.ops.conv import Conv
from mdriver.runtime import backends
from mdriver.runtime.device import DeviceRequest


class Handle:
    """One device, chosen as by --backend and --device. Kernels run in this process, and calls wait for them."""

    def __init__(self, backend: str | None = None, device: int = 0) -> None:
        opened = backends.open_device(_request(backend, device))
        self.backend, self.name = opened.info.backend, opened.info.name
        self._memory = DeviceMemory(opened)

    def close(self) -> None:
        self._memory.close()

    def __enter__(self) -> "Handle":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def layer(self, convolution: Convolution, x: Any, w: Any, y: Any = None) -> Layer:
        """Of each tensor, only the shape, type and layout count. By default y is laid out like x."""
        if not isinstance(convolution, Convolution):
            raise UsageError(f"the first argument must be a Convolution, not a {type(convolution).__name__}")
        spec_of = self._memory.spec_of
        specs = spec_of("x", x), spec_of("w", w), None if y is None else spec_of("y", y)
        return Layer(self._memory, problem_of(convolution, *specs))

    def add_bias(self, y: Any, b: Any, *, alpha: float = 1.0, beta: float = 0.0) -> Any:
        """In place, y = alpha * (y + b) + beta * y."""
        problem = bias_problem("y", self._memory.spec_of("y", y)).for_pass("bias_fwd")
        return self._call(calls.blended(problem, alpha, beta), {"b": b}, y)

    def bias_gradient(self, dy: Any, out: Any = None, *, alpha: float = 1.0, beta: float = 0.0) -> Any:
        """out = alpha * (the sum of dy over images and pixels) + beta * out."""
        problem = bias_problem("dy", self._memory.spec_of("dy", dy)).for_pass("bias_bwd")
        return self._call(calls.blended(problem, alpha, beta), {"dy": dy}, out)

    def _call(self, problem: Conv, operands: dict[str, Any], out: Any) -> Any:
        return calls.call(self._memory, calls.planned(self._memory, FALLBACK, problem), operands, out)

    def empty(self, like: Any) -> Buffer:
        return self._memory.empty(self._memory.spec_of("like", like))

    def workspace(self, size: int) -> Buffer:
        if whole_number("size", size) < 0:
            raise UsageError(f"size must be at least 0, not {size}")
        return self.empty(TensorSpec((max(1, size),), "int8"))

    def to_device(self, array: Any, like: Any = None) -> Buffer:
        """A copy in the array's own layout, or in that of `like`."""
        values, own = self._memory.adopt("array", array), self._memory.spec_of("array", array)
        spec = own if like is None else self._memory.spec_of("like", like)
        if (own.shape, own.dtype) != (spec.shape, spec.dtype):
            raise UsageError(f"array must be {spec.shape} {spec.dtype}, not {own.shape} {own.dtype}")
        return self._memory.holding(values.numpy() if isinstance(values, Buffer) else values, spec)

    def wrap(self, address: int, spec: TensorSpec) -> Buffer:
        """For memory that something else has allocated on this device, and keeps alive."""
        return Buffer(self._memory, whole_number("address", address), self._memory.spec_of("spec", spec))


def _request(backend: str | None, index: int) -> DeviceRequest:
    """With the same defaults from the environment as the command line."""
    named = (os.environ.get(backends.BACKEND_VARIABLE) or None) if backend is None else backend
    if named is not None and str(named).lower() not in backends.NAMES:
        what = backends.BACKEND_VARIABLE if backend is None else "backend"
        raise UsageError(f"{what} must be one of {', '.join(backends.NAMES)}, not {named!r}")
    if (index := whole_number("device", index)) < 0:
        raise UsageError(f"device must be at least 0, not {index}")
    clang, folder = (os.environ.get(name) or None for name in (backends.CLANG_VARIABLE, backends.KERNEL_DIR_VARIABLE))
    return DeviceRequest(
        named and named.lower(), index, machine.usable_cores(), clang, Path(folder) if folder else None
    )
