"""Judges arrays that were computed elsewhere. Nothing is launched, and no device is opened."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mdriver.core.problem import outputs_of
from mdriver.core.solver import Trait
from mdriver.core.tensor import Role, Tensor
from mdriver.harness import arrays
from mdriver.harness.job import Job
from mdriver.harness.outcome import Verified
from mdriver.harness.timing.timer import Stopwatch
from mdriver.harness.verification.checker import Checker
from mdriver.host_ref import reference_for
from mdriver.host_ref.lib.data import Array, numpy_type
from mdriver.host_ref.lib.reference import Window
from mdriver.host_ref.lib.workers import Workers


class _HostTensors:
    def __init__(self, tensors: tuple[Tensor, ...]) -> None:
        self.tensors = {tensor.name: tensor for tensor in tensors}
        self._elements = {tensor.name: np.zeros(tensor.extent, numpy_type(tensor.dtype)) for tensor in tensors}

    def _view(self, name: str, window: Window) -> Array:
        elements, size = self._elements[name], self._elements[name].itemsize
        shape, strides = (window.shape[0], window.run), (window.pitch * size, size)
        return np.ndarray(shape, elements.dtype, elements.view(np.uint8), window.start * size, strides)

    def read(self, name: str, window: Window) -> Array:
        return self._view(name, window).copy().reshape(window.shape)

    def write(self, name: str, window: Window, values: Array) -> None:
        self._view(name, window)[...] = np.reshape(values, (window.shape[0], window.run))

    def poison_of(self, tensor: Tensor) -> int:
        return tensor.dtype.poison


def judge(job: Job, given: Mapping[str, Array], chain: int, threads: int) -> Verified:
    """`given` has every input that is needed, and some of the outputs."""
    problem, memory = job.problem, _HostTensors(job.problem.tensors)
    for name, array in given.items():
        tensor = memory.tensors[name]
        is_input = tensor.role is Role.INPUT
        what = f"{'inputs' if is_input else 'outputs'}[{name!r}]"
        arrays.check_shape(what, array.shape, tensor)
        if is_input or tensor.dtype.whole:
            arrays.write(memory, tensor, array, what, exactly=True)
        else:
            arrays.write_result(memory, tensor, array, what)
    loaded = frozenset(name for name in given if memory.tensors[name].role is Role.INPUT)
    conditions = replace(job.conditions, loaded=loaded, traits=frozenset([Trait.OWN_GENERATOR]))
    reference = reference_for(problem, conditions).for_plan(chain, None)
    outputs = [tensor.name for tensor in outputs_of(problem)]
    with contextlib.closing(Workers(threads)) as workers, Stopwatch() as verifying:
        reference.check_loaded(memory, workers)
        checker = Checker(memory, workers, dict.fromkeys(outputs, chain), job.checking.allow, job.checking.rms_limit)
        checker.unchecked = unchecked = [name for name in outputs if name not in given]
        checks, admitted_by = checker.verdict(reference, "verifying")
    notes = [*reference.notes, *checker.notes]
    return Verified(checks, (), verifying.ms, checker.judge.needed, admitted_by, unchecked, notes=notes)
