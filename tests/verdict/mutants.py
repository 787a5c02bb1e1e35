"""Kinds of mistake that suit any op. A mutant is a solver for the cpu back end that needs no compile: it computes by
the op's reference, and makes its mistake in what it reads, in what it stores, or in the calls in which it does so."""

import contextlib
import ctypes
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdriver import Call, Plan, Solver
from mdriver.core.conditions import Conditions, Coverage
from mdriver.core.problem import outputs_of
from mdriver.core.tensor import BF16, FP16, FP32, Role
from mdriver.harness.raw_files import offsets_of
from mdriver.host_ref import reference_for
from mdriver.host_ref.lib.data import numpy_type, rounded
from mdriver.host_ref.lib.workers import Workers


@dataclass
class Run:
    """One call. A mistake changes `inputs` and `results`, which are in float64 and in the order of memory."""

    problem: object
    buffers: dict
    number: int
    kept: dict  # from call to call
    inputs: dict
    results: dict

    @property
    def data(self):
        """The name of its main input: dy, or else the largest that it reads."""
        tensors = (t for t in self.problem.tensors if t.role is Role.INPUT and t.needed and not t.dtype.whole)
        return max(tensors, key=lambda tensor: (tensor.name == "dy", tensor.count)).name

    @property
    def result(self):
        return max(outputs_of(self.problem), key=lambda tensor: (tensor.count, not tensor.dtype.whole)).name

    def tensor(self, name):
        return next(tensor for tensor in self.problem.tensors if tensor.name == name)

    def stored(self, name):
        tensor = self.tensor(name)
        return np.frombuffer((ctypes.c_char * tensor.size).from_address(self.buffers[name]), numpy_type(tensor.dtype))


@dataclass(frozen=True)
class Mistake:
    probe: str | None  # the one that catches it alone; None for the first check
    reads: Callable = lambda run: None
    stores: Callable = lambda run: None
    types: tuple = (FP32, FP16, BF16)
    applies: Callable = lambda problem: True
    allowance: str | None = None  # that admits it


def reading(change):
    return lambda run: run.inputs.update({run.data: change(run.inputs[run.data])})


def storing(change):
    return lambda run: run.results.update({run.result: change(run.results[run.result])})


def spoiling_one(when, factor=1.25):
    def stores(run):
        if when(run):
            values = run.results[run.result]
            values[np.argmax(np.nan_to_num(abs(values)))] *= factor

    return stores


def toward_zero(run):
    exact, dtype = run.results[run.result], run.tensor(run.result).dtype
    nearest = rounded(exact, dtype)
    run.results[run.result] = (nearest.view(np.uint16) - (abs(nearest.astype(float)) > abs(exact))).view(nearest.dtype)


def keeps_its_first_input(run):
    run.inputs[run.data] = run.kept.setdefault("first", run.inputs[run.data])


def starts_from_the_output(run):
    run.results[run.result] = np.where(
        (old := run.stored(run.result).astype(float)) > run.results[run.result], old, run.results[run.result]
    )


def reads_from_an_aligned_address(run):
    run.buffers = {**run.buffers, run.data: run.buffers[run.data] & -128}
    run.inputs[run.data] = run.stored(run.data).astype(float)


def loses_the_tail(run):
    run.inputs[run.data][-8:] = 0


def overruns(run):
    ctypes.memset(run.buffers[run.result] + run.tensor(run.result).size, 0, 1)


def selects(problem):
    return reference_for(problem, Conditions()).selects


def rounds(problem):
    """Whether its results have digits to lose."""
    return not selects(problem) and not (problem.op == "pool" and problem.mode == "max")


MISTAKES = {
    "zeros": Mistake(None, stores=storing(np.zeros_like)),
    "overrun": Mistake(None, stores=overruns),
    "one wrong element": Mistake(None, stores=spoiling_one(lambda run: True)),
    "lost tail": Mistake(None, reads=loses_the_tail, applies=lambda problem: not selects(problem)),
    "wrong first call": Mistake("repeat", stores=spoiling_one(lambda run: run.number == 0)),
    "wrong timed calls": Mistake("repeat", stores=spoiling_one(lambda run: run.number == 2, factor=-1)),
    "race": Mistake(
        "repeat", stores=spoiling_one(lambda run: run.kept.setdefault("dice", random.Random(5)).random() < 1 / 7)
    ),
    "stale input": Mistake("fresh-inputs", reads=keeps_its_first_input),
    "maximum with the old output": Mistake("poison", stores=starts_from_the_output),
    "alignment of 128": Mistake("poison", reads=reads_from_an_aligned_address),
    "truncation": Mistake("precision", stores=toward_zero, types=(FP16, BF16), applies=rounds, allowance="truncation"),
    "TF32": Mistake(
        None, reads=reading(lambda v: np.ldexp(np.rint(np.frexp(v)[0] * 2048), np.frexp(v)[1] - 11)), types=(FP32,)
    ),
    "through fp16": Mistake("range", reads=reading(lambda v: v.astype(np.float16).astype(float)), types=(BF16,)),
    "saturation": Mistake(
        "range",
        stores=storing(lambda v: v.clip(-65504, 65504)),
        types=(FP16,),
        allowance="saturation",
    ),
    "clamp at 1000": Mistake("range", stores=storing(lambda v: v.clip(-1000, 1000))),
    "NaN read as 0": Mistake("non-finite", reads=reading(lambda v: np.where(np.isnan(v), 0, v)), allowance="loose-nan"),
    "NaN spread": Mistake(
        "non-finite",
        stores=storing(lambda v: v + 0 * v.sum() if np.isnan(v).any() else v),
        applies=lambda problem: (
            problem.pass_name != "wrw" if problem.op == "rnn" else problem.op != "reduce" or problem.results > 4
        ),
    ),
}
NONE = Mistake(None)


class Mutant(Solver):
    mistake = NONE

    def plan(self, problem, device):
        numbers, kept = itertools.count(), {}  # they outlive a binding, as a library's own state does

        def bind(buffers, stream):
            return Call(lambda: compute(Run(problem, buffers, next(numbers), kept, {}, {}), self.mistake))

        return Plan(call=bind)


@dataclass
class _Memory:
    run: Run

    def read(self, name, window):
        values = self.run.inputs[name] if name in self.run.inputs else self.run.stored(name)
        return values[offsets_of(self.run.tensor(name), window)]


@np.errstate(all="ignore")
def compute(run, mistake):
    problem = run.problem
    floats = (t.name for t in problem.tensors if t.role is Role.INPUT and not t.dtype.whole)
    run.inputs.update({name: run.stored(name).astype(float) for name in floats})
    run.results.update({tensor.name: np.zeros(tensor.extent) for tensor in outputs_of(problem)})
    mistake.reads(run)

    def keep(name, place, values, error):
        run.results[name][offsets_of(run.tensor(name), place)] = values

    reference = reference_for(problem, Conditions(coverage=Coverage.FULL))
    with contextlib.closing(_OneThread()) as workers:
        reference.compute(_Memory(run), workers, Plan().chains(problem), keep)
    mistake.stores(run)
    for name, values in run.results.items():
        run.stored(name)[:] = values


class _OneThread(Workers):
    def __init__(self):
        super().__init__(1)

    def map(self, function, items):
        return map(function, items)
