"""One call of a solver on the caller's tensors, and its line in the log."""

import contextlib
import dataclasses
import numbers
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mdriver.api.conv.descriptor import spec_in
from mdriver.api.conv.memory import Buffer, DeviceMemory, overlap
from mdriver.api.conv.tensors import TensorSpec, stored_alike
from mdriver.base.errors import UsageError
from mdriver.core.environment import Environment, boolean
from mdriver.core.flags import real
from mdriver.core.plan import WORKSPACE, Plan
from mdriver.core.solver import Solver
from mdriver.harness.selection.variants import Variants
from mdriver.host_ref.lib.data import Array
from mdriver.ops.conv import Conv
from mdriver.providers import BUILTIN
from mdriver.runtime.device import Device


def log(device: Device, function: str, problem: Conv, flags: str, variables: str = "") -> None:
    """Not under MIOpen's prefix: the lines of its logger have known faults, which readers repair."""
    if Environment().get("MIOPEN_ENABLE_LOGGING_CMD", boolean):
        command = f"{variables} ./bin/MIOpenDriver {problem.command} -t 1 {flags}".strip()
        sys.stderr.write(f"mdriver({device.info.backend}): Command [{function}] {command}\n")


def blended(problem: Conv, alpha: Any, beta: Any) -> Conv:
    def factor(name: str, value: Any) -> Any:
        with contextlib.suppress(OverflowError, ValueError):
            if isinstance(value, numbers.Real):
                return real(repr(float(value)))
        raise UsageError(f"{name} must be a number within the range of fp32, not {value!r}")

    return dataclasses.replace(problem, alpha=factor("alpha", alpha), beta=factor("beta", beta))


class Planned(NamedTuple):
    solver: Solver[Conv]
    problem: Conv
    plan: Plan


def planned(memory: DeviceMemory, solver: Solver[Conv], problem: Conv, workspace_limit: int | None = None) -> Planned:
    """As `-S` would run it: the stored variant if there is one. But one that fits the limit comes first."""
    with memory.in_use() as device:
        variants = Variants(problem, device)
        usual = variants.candidate(solver)
        fitting = None if workspace_limit is None else variants.within(usual, workspace_limit)
        return Planned(solver, problem, (fitting or usual).plans[0])


def call(memory: DeviceMemory, what: Planned, operands: Mapping[str, Any], out: Any, workspace: Any = None) -> Any:
    """Returns once the result is there: `out`, or else a new tensor, which is an array if all the operands are."""
    result = _call(memory, what, operands, out, workspace)
    memory.free_unused()  # the arrays' copies
    return result


def _call(memory: DeviceMemory, what: Planned, operands: Mapping[str, Any], out: Any, workspace: Any) -> Any:
    solver, problem, plan = what
    result, spec = problem.result.name, spec_in(problem, problem.result.name)
    given = {name: _checked(memory, problem, name, value) for name, value in operands.items()}
    target = None if out is None else _checked(memory, problem, result, out)
    if isinstance(target, np.ndarray) and not (isinstance(out, np.ndarray) and out.flags.writeable):
        raise UsageError(f"{result} must be a NumPy array that can be written, or a device buffer")
    if target is None and problem.result.starts_as:
        raise UsageError(f"beta={problem.beta:g} needs the old {result}: pass it as out")

    with memory.in_use() as device:
        buffers = {name: _on_device(memory, tensor, spec_in(problem, name)) for name, tensor in given.items()}
        unread = target is None or (isinstance(target, np.ndarray) and not problem.result.starts_as)
        buffers[result] = memory.empty(spec) if target is None or unread else _on_device(memory, target, spec)
        if plan.workspace or workspace is not None:
            buffers[WORKSPACE] = _workspace(memory, workspace, plan.workspace, solver.name)
        for written in buffers.keys() & {result, WORKSPACE}:
            if shared := [name for name in buffers if name != written and overlap(buffers[name], buffers[written])]:
                raise UsageError(f"{written} is written, and must not share memory with {shared[0]}")
        log(device, "LogCmdConvolution", problem, f"-S {solver.id}")
        with device.scope():
            if plan.workspace:
                device.queue_set(buffers[WORKSPACE].address, 0, plan.workspace)
            plan.prepare(device, {name: buffer.address for name, buffer in buffers.items()}, BUILTIN.owner).run()

    if isinstance(target, np.ndarray):
        target[...] = buffers[result].numpy().reshape(target.shape)
    if out is not None:
        return out
    on_host = all(isinstance(tensor, np.ndarray) for tensor in given.values())
    return buffers[result].numpy() if on_host else buffers[result]


def _checked(memory: DeviceMemory, problem: Conv, name: str, value: Any) -> Buffer | Array:
    """An array may have any strides, as it is copied anyway. A bias may have the axes of y."""
    tensor, wanted = memory.adopt(name, value), spec_in(problem, name)
    given = memory.spec_of(name, tensor)
    if given.shape == problem.tensor(name).shape and len(wanted.shape) == 1:
        given = TensorSpec(wanted.shape, given.dtype)
    if isinstance(tensor, Buffer) and not stored_alike(given, wanted):
        raise UsageError(f"{name} must be {wanted}, not {given}")
    if (given.shape, given.dtype) != (wanted.shape, wanted.dtype):
        raise UsageError(f"{name} must be {wanted.shape} {wanted.dtype}, not {given.shape} {given.dtype}")
    return tensor


def _on_device(memory: DeviceMemory, tensor: Buffer | Array, spec: TensorSpec) -> Buffer:
    return tensor if isinstance(tensor, Buffer) else memory.holding(tensor, spec)


def _workspace(memory: DeviceMemory, given: Any, needed: int, solver: str) -> Buffer:
    if given is None:
        return memory.empty(TensorSpec((needed,), "int8"))
    buffer = memory.adopt("workspace", given)
    if not isinstance(buffer, Buffer):
        raise UsageError("workspace must be a device buffer, such as Handle.workspace returns")
    if buffer.spec.nbytes < needed:
        raise UsageError(f"workspace has {buffer.spec.nbytes} bytes, and solver {solver} needs {needed}")
    return buffer
