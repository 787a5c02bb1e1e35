"""AMD GPUs, through hip-python 6.3 to 10."""

import ctypes
from typing import Any

from mdriver.errors import RunError
from mdriver.runtime.device import Device, DeviceInfo, Handle, PackedArguments, UnavailableError, Work
from mdriver.runtime.gpu import GpuDevice
from mdriver.runtime.zig import AmdCompiler

try:
    from hip import hip
except ImportError as error:
    raise UnavailableError("hip-python is not installed: pip install hip-python") from error

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 3  # HIP_LAUNCH_PARAM_*
_HOST_MAPPED_COHERENT = 0x2 | 0x40000000  # hipHostMallocMapped | hipHostMallocCoherent


def _call(name: str, *arguments: object) -> Any:
    """Calls HIP, checks the status, and returns the other results."""
    try:
        status, *results = getattr(hip, name)(*arguments)
    except (RuntimeError, ValueError) as error:  # a symbol that the runtime lacks; a status that the binding lacks
        raise RunError(f"{name} failed: {error}") from error
    if status != hip.hipError_t.hipSuccess:
        raise RunError(f"{name} failed: {status.name}")
    return results[0] if len(results) == 1 else results


def devices() -> list[DeviceInfo]:
    try:
        status, count = hip.hipGetDeviceCount()
    except RuntimeError as error:
        raise UnavailableError(
            "the HIP runtime (libamdhip64.so) does not load: install ROCm 6.3 or later, "
            "and put its lib folder on LD_LIBRARY_PATH"
        ) from error
    if status != hip.hipError_t.hipSuccess or not count:
        raise UnavailableError(
            f"the HIP runtime finds no device ({status.name}): check the amdgpu driver, access to /dev/kfd and "
            "/dev/dri (the render and video groups), HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES",
            installed=True,
        )
    return [_describe(index) for index in range(count)]


def _describe(index: int) -> DeviceInfo:
    try:
        properties = _call("hipGetDeviceProperties", index)
    except TypeError:  # before hip-python 10 the caller supplies the structure, and its strings are bytes
        properties = hip.hipDeviceProp_t()
        _call("hipGetDeviceProperties", properties, index)
    name, arch = (
        text if isinstance(text, str) else text.decode() for text in (properties.name, properties.gcnArchName)
    )
    version = _call("hipRuntimeGetVersion")
    return DeviceInfo(
        backend="hip",
        index=index,
        name=name,
        arch=arch.partition(":")[0],  # code built without the feature suffixes runs under every setting of them
        compute_units=properties.multiProcessorCount,
        wave=properties.warpSize,
        shared_bytes=properties.sharedMemPerBlock,
        cache_bytes=properties.l2CacheSize,
        memory_bytes=properties.totalGlobalMem,
        runtime=f"HIP {version // 10_000_000}.{version // 100_000 % 100}.{version % 100_000}",
    )


def open_device(info: DeviceInfo, threads: int) -> Device:
    return HipDevice(info)


class HipDevice(GpuDevice):
    def __init__(self, info: DeviceInfo) -> None:
        super().__init__(info, _call)
        self.compiler = AmdCompiler(info.arch)
        _call("hipSetDevice", info.index)
        self._stream = self._acquire("hipStreamCreate", "hipStreamDestroy")
        self.stream = int(self._stream)

    def load(self, image: bytes, name: str) -> Handle:
        self._keep_alive(image)  # the runtime may read the image for as long as the module lives
        module = self._acquire("hipModuleLoadData", "hipModuleUnload", image)
        return _call("hipModuleGetFunction", module, name.encode())

    def bind(self, function: Handle, blocks: int, threads: int, shared: int, arguments: PackedArguments) -> Work:
        # Packed by us: given a tuple, hip-python guesses each argument's size and alignment.
        size = ctypes.c_size_t(arguments.size)
        extra = (ctypes.c_void_p * 5)(_BUFFER_POINTER, arguments.address, _BUFFER_SIZE, ctypes.addressof(size), _END)
        self._keep_alive(arguments, size, extra)
        call = (function, blocks, 1, 1, threads, 1, 1, shared, self._stream, None, ctypes.addressof(extra))
        return lambda: _call("hipModuleLaunchKernel", *call)

    def free_memory(self) -> int:
        return int(_call("hipMemGetInfo")[0])

    def allocate(self, size: int) -> int:
        return int(self._acquire("hipMalloc", "hipFree", size))

    def mapped_memory(self, size: int) -> tuple[int, int]:
        host = self._acquire("hipHostMalloc", "hipHostFree", size, _HOST_MAPPED_COHERENT)
        return int(host), int(_call("hipHostGetDevicePointer", host, 0))

    def upload(self, address: int, host_address: int, size: int) -> None:
        _call("hipSetDevice", self.info.index)  # the current device is per thread
        _call("hipMemcpy", address, host_address, size, hip.hipMemcpyKind.hipMemcpyHostToDevice)

    def download(self, host_address: int, address: int, size: int) -> None:
        _call("hipSetDevice", self.info.index)
        _call("hipMemcpy", host_address, address, size, hip.hipMemcpyKind.hipMemcpyDeviceToHost)

    def queue_copy(self, target: int, source: int, size: int) -> None:
        _call("hipMemcpyAsync", target, source, size, hip.hipMemcpyKind.hipMemcpyDeviceToDevice, self._stream)

    def queue_set(self, address: int, byte: int, size: int) -> None:
        _call("hipMemsetAsync", address, byte, size, self._stream)

    def synchronize(self) -> None:
        _call("hipStreamSynchronize", self._stream)

    def event(self) -> Handle:
        return self._acquire("hipEventCreate", "hipEventDestroy")

    def queue_event(self, event: Handle) -> None:
        _call("hipEventRecord", event, self._stream)

    def elapsed_ms(self, start: Handle, stop: Handle) -> float:
        return float(_call("hipEventElapsedTime", start, stop))

    def capture(self, work: Work) -> Work:
        _call("hipStreamBeginCapture", self._stream, hip.hipStreamCaptureMode.hipStreamCaptureModeRelaxed)
        graph = self._record(work, lambda: self._acquire("hipStreamEndCapture", "hipGraphDestroy", self._stream))
        executable = self._acquire("hipGraphInstantiateWithFlags", "hipGraphExecDestroy", graph, 0)
        return lambda: _call("hipGraphLaunch", executable, self._stream)
