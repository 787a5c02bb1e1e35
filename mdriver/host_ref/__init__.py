"""For each op, in NumPy: its data, its mathematics and its error bound. Each op's module defines `REFERENCE`."""

import importlib

from mdriver.core.conditions import Conditions
from mdriver.core.problem import Problem
from mdriver.host_ref.lib.reference import Reference
from mdriver.ops import op_named


def reference_for(problem: Problem, conditions: Conditions) -> Reference:
    module = importlib.import_module(f"{__name__}.{op_named(problem.op).module}")
    reference: Reference = module.REFERENCE(problem, conditions)
    return reference
