"""Convolution through MIOpen."""

from mdriver.core.finder import Finder
from mdriver.core.problem import Problem
from mdriver.ops.conv import Conv
from mdriver.providers.miopen.conv.finder import ConvFinder
from mdriver.providers.miopen.conv.solvers import ConvSolution, MIOpenConv

__all__ = ["SOLVER", "ConvSolution", "finder_for"]

SOLVER = MIOpenConv()


def finder_for(problem: Problem) -> Finder | None:
    return ConvFinder(problem) if isinstance(problem, Conv) and not problem.is_bias else None
