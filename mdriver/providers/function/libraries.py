"""The arrays that a function gets and returns: PyTorch's tensors, or on the cpu back end without PyTorch, NumPy's."""

import contextlib
import ctypes
import importlib.util
import sys
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.data import numpy_type
from mdriver.providers.torch.lib import bridge
from mdriver.runtime.device import DeviceInfo


class Library(ABC):
    def keep_settings(self) -> None:  # noqa: B027 (NumPy has none)
        """Those that the user's file has just made, for whenever its function runs."""

    def start_afresh(self) -> None:  # noqa: B027
        """For a new problem."""

    def release(self) -> None:  # noqa: B027
        """After the last call of a binding."""

    def bind(self, native_stream: int) -> None:  # noqa: B027
        """Before its views are made."""

    @abstractmethod
    def on_stream(self) -> AbstractContextManager[object]: ...

    @property
    def capturing(self) -> bool:
        return False

    def wait(self) -> None:  # noqa: B027
        """For all the device's work, on whichever stream."""

    @abstractmethod
    def view(self, tensor: Tensor, address: int) -> Any: ...

    @abstractmethod
    def alias(self, view: Any) -> Any:
        """Another object for the same memory, so that a function can reshape it or give it a gradient."""

    @abstractmethod
    def as_array(self, value: object) -> Any | None:
        """None for what is neither an array nor a number."""

    @abstractmethod
    def address_of(self, array: Any) -> int: ...

    @abstractmethod
    def copy(self, target: Any, source: Any) -> None: ...

    @abstractmethod
    def poisoned(self, size: int) -> Any:
        """So many new bytes, which are NaN in every type."""

    @staticmethod
    def type_name(array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")


class _NumPy(Library):
    def view(self, tensor: Tensor, address: int) -> Any:
        raw = np.ctypeslib.as_array((ctypes.c_uint8 * tensor.size).from_address(address))
        strides = [step * tensor.dtype.size for step in tensor.strides]
        return np.ndarray(tensor.shape, numpy_type(tensor.dtype), raw, 0, strides)

    def alias(self, view: Any) -> Any:
        return view.view()

    def as_array(self, value: object) -> Any | None:
        return np.asarray(value) if isinstance(value, np.ndarray | np.generic | int | float) else None

    def address_of(self, array: Any) -> int:
        return int(array.ctypes.data)

    def copy(self, target: Any, source: Any) -> None:
        target[...] = source.reshape(target.shape)

    def poisoned(self, size: int) -> Any:
        return np.full(size, 0xFF, np.uint8)

    def on_stream(self) -> AbstractContextManager[object]:
        return np.errstate(all="ignore")  # the probes' NaNs are no cause for warnings


class _Torch(Library):
    def __init__(self, device: DeviceInfo) -> None:
        self._torch, self._device, self._on_cpu = bridge.import_torch(device), device, device.backend == "cpu"
        bridge.configure(self._torch, device)
        self._precision: tuple[str, bool] | None = None

    def keep_settings(self) -> None:
        with contextlib.suppress(RuntimeError):  # set in the newer way, which PyTorch's own solvers then refuse
            self._precision = self._torch.get_float32_matmul_precision(), self._torch.backends.cudnn.allow_tf32

    def start_afresh(self) -> None:
        """Or torch.compile would turn to code for any shape at the second problem, and give up at the ninth."""
        if "torch._dynamo" in sys.modules:
            self._torch.compiler.reset()

    def bind(self, native_stream: int) -> None:
        self._stream = bridge.stream_of(self._torch, self._device, native_stream)
        if self._precision:
            self._torch.set_float32_matmul_precision(self._precision[0])
            self._torch.backends.cudnn.allow_tf32 = self._precision[1]

    def release(self) -> None:
        if not self._on_cpu:
            self._torch.cuda.empty_cache()

    def on_stream(self) -> AbstractContextManager[object]:
        return bridge.on_stream(self._torch, self._stream)

    @property
    def capturing(self) -> bool:
        return not self._on_cpu and bool(self._torch.cuda.is_current_stream_capturing())

    def wait(self) -> None:
        if not self._on_cpu:
            self._torch.cuda.synchronize()

    def view(self, tensor: Tensor, address: int) -> Any:
        return bridge.view(self._torch, tensor, address, self._on_cpu)

    def alias(self, view: Any) -> Any:
        return view.detach()

    def as_array(self, value: object) -> Any | None:
        if isinstance(value, np.ndarray | np.generic | int | float):
            return self._torch.from_numpy(np.array(value, None if np.asarray(value).dtype.kind != "V" else np.float32))
        return value.detach() if isinstance(value, self._torch.Tensor) else None

    def address_of(self, array: Any) -> int:
        return int(array.data_ptr())

    def copy(self, target: Any, source: Any) -> None:
        target.copy_(source.reshape(target.shape))

    def poisoned(self, size: int) -> Any:
        return self._torch.full((size,), 0xFF, dtype=self._torch.uint8, device="cpu" if self._on_cpu else "cuda")


def library_for(device: DeviceInfo) -> Library:
    return _NumPy() if device.backend == "cpu" and not importlib.util.find_spec("torch") else _Torch(device)
