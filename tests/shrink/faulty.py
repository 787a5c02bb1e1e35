"""A solver file for ReLU and for sums on cpu, which compiles nothing, and whose faults each test supplies."""

import dataclasses
import textwrap

from tests.conformance.spoilers import leave_the_last_result_unwritten
from tests.support.injections import wrap

_SOURCE = """
import ctypes, os, random, time
import numpy as np
from mdriver import Call, Plan, Solver

class Faulty(Solver):
    op = {op!r}

    def plan(self, problem, device):
        def bind(buffers, stream):
            def array(name, beyond=0):
                tensor = next(one for one in problem.tensors if one.name == name)
                flat = np.ctypeslib.as_array((ctypes.c_float * (tensor.count + beyond)).from_address(buffers[name]))
                return flat if beyond else flat.reshape(tensor.shape)

            def run():
                if problem.op == "reduce":
                    x, y = array("x"), array("y")
                    y[...] = x.sum(problem.axes, np.float64, keepdims=True)
                elif problem.backward:
                    x, y = array("x"), array("dx")
                    y[...] = array("dy") * (x > 0)
                else:
                    x, y = array("x"), array("y")
                    np.maximum(x, 0, out=y)
                n, c, h, w = (*problem.shape, 1, 1, 1)[:4]
{fault}

            return Call(run)

        return Plan(call=bind)
"""


def write_faulty(mdriver, fault, op="activ"):
    """Returns its option."""
    mdriver.write("faulty.py", _SOURCE.format(op=op, fault=textwrap.indent(textwrap.dedent(fault), " " * 16)))
    return "--solver faulty.py"


def spoil_where(is_faulty):
    """An injection for mdriver's own kernels. `is_faulty` is the text of a condition on `job` and `plan`."""

    @wrap("mdriver.harness.bench.Bench.prepare")
    def prepare(original, bench, plan, solver):
        call = original(bench, plan, solver)

        def collect():
            for tensor in bench.memory.tensors.values():
                leave_the_last_result_unwritten(bench.memory, bench.context.device, tensor)

        return dataclasses.replace(call, collect=collect) if eval(is_faulty, {"job": bench.job, "plan": plan}) else call
