"""The structure of formula.h, and the length of its sums."""

from ctypes import c_float

from mdriver.ops.lrn import Lrn
from mdriver.runtime.launch import Argument


def argument(problem: Lrn) -> Argument:
    return (c_float * 3)(problem.gain, problem.beta, problem.k)


def chain(problem: Lrn) -> int:
    return problem.lines.window + problem.columns.window - 1
