"""Lets PyTorch work on a device's buffers and stream. It is imported only when a peer is asked for."""

import contextlib
import ctypes
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from mdriver.base.errors import RunError
from mdriver.core.plan import Call, Plan
from mdriver.core.problem import least_bytes
from mdriver.core.solver import P, Solver
from mdriver.core.tensor import Tensor
from mdriver.providers.torch import rocm
from mdriver.runtime.device import Device, DeviceInfo, Work
from mdriver.runtime.launch import Buffers

_search_on_rocm = False


def get_ready(backend: str | None, may_search: bool) -> None:
    """Once in a process that will run the peer, before it opens its device."""
    global _search_on_rocm
    _search_on_rocm = may_search
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning makes its cpu times a hundredfold on shared cores
    if backend in (None, "hip"):
        rocm.load_first(may_search)


def import_torch(device: DeviceInfo) -> Any:
    try:
        torch = importlib.import_module("torch")
    except (ImportError, OSError) as error:
        raise RunError(f"PyTorch does not load ({error}): install mdriver with the torch extra") from error
    if device.backend != "cpu" and not getattr(torch.version, device.backend, None):
        raise RunError(f"PyTorch {torch.__version__} is not built for the {device.backend} back end")
    if device.backend == "hip":
        rocm.check_one_runtime()
    # On ROCm it means a search that can take hours.
    torch.backends.cudnn.benchmark = _search_on_rocm if device.backend == "hip" else device.backend == "cuda"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return torch


@dataclass(frozen=True)
class _LibraryPlan(Plan):
    """It has no launches of ours. Its order of additions is unknown, so its chain is the whole sum."""

    make_call: Callable[[Device, Buffers], Call] = field(kw_only=True)
    memory: int = field(kw_only=True)

    def own_memory(self) -> int:
        return self.memory

    def prepare(self, device: Device, buffers: Buffers) -> Call:
        return self.make_call(device, buffers)


class TorchSolver(Solver[P]):
    name = "torch"
    owner = "PyTorch"

    def call(self, torch: Any, problem: P, tensors: dict[str, Any]) -> Call:
        """`tensors` are views of the problem's buffers, with axes in logical order."""
        raise NotImplementedError

    def plan(self, problem: P, device: DeviceInfo) -> Plan:
        torch = import_torch(device)

        def prepare(device: Device, buffers: Buffers) -> Call:
            on_cpu = device.info.backend == "cpu"
            if on_cpu:
                torch.set_num_threads(device.info.compute_units)
            else:
                torch.cuda.set_device(device.info.index)
            stream = None if on_cpu else torch.cuda.ExternalStream(device.stream, device.info.index)

            def on_stream(work: Work) -> Work:
                def run() -> None:
                    device.suspect("of PyTorch")
                    with _session(torch, stream):
                        work()

                return lambda: device.submit(run)

            device.suspect("of PyTorch")
            with _session(torch, stream):
                views = {t.name: _view(torch, t, buffers[t.name], on_cpu) for t in problem.tensors}
                call = self.call(torch, problem, views)
            if not on_cpu:
                device.on_release(torch.cuda.empty_cache)
            return replace(call, run=on_stream(call.run), collect=on_stream(call.collect))

        return _LibraryPlan(
            (), variant={"version": str(torch.__version__)}, make_call=prepare, memory=least_bytes(problem)
        )


def returning(operator: Callable[[], Any], outputs: Sequence[Any], name: str | None = None) -> Call:
    """For an operator that allocates its results: one tensor, or one for each of `outputs`, to which they are moved."""
    results: list[Any] = []

    def run() -> None:
        results.clear()  # so that the allocator hands out the same memory again
        returned = operator()
        results.extend(returned if isinstance(returned, tuple | list) else [returned])

    def collect() -> None:
        for output, result in zip(outputs, results, strict=True):
            output.copy_(result.reshape(output.shape))

    return Call(run, collect, lambda: name)


def gradient_of(torch: Any, function: Callable[[Any], Any], x: Any, dy: Any) -> Callable[[], Any]:
    """The call that autograd makes for dx. The forward pass runs now, outside the timing."""
    leaf = x.detach().requires_grad_()
    y = function(leaf)

    def backward() -> Any:
        with torch.autograd.set_multithreading_enabled(False):
            return torch.autograd.grad(y, leaf, dy, retain_graph=True)

    return backward


@contextlib.contextmanager
def _session(torch: Any, stream: Any) -> Iterator[None]:
    try:
        with torch.cuda.stream(stream) if stream else contextlib.nullcontext():
            yield
    except (RuntimeError, ValueError) as error:
        raise RunError(f"PyTorch: {str(error).strip().splitlines()[0]}") from error


def _view(torch: Any, tensor: Tensor, address: int, on_cpu: bool) -> Any:
    if on_cpu:
        raw = torch.frombuffer((ctypes.c_uint8 * tensor.size).from_address(address), dtype=torch.uint8)
    else:
        interface = {"shape": (tensor.size,), "typestr": "|u1", "data": (address, False), "version": 2}
        raw = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")
    return raw.view(getattr(torch, tensor.dtype.numpy_name)).as_strided(tensor.shape, tensor.strides)
