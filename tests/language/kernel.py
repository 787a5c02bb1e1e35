"""Puts a kernel under test as activ's identity, so that it passes if it copies x to y."""

import textwrap

SOLVER = """
from ctypes import c_int
from pathlib import Path

from mdriver import CodeObject, Kernel, Launch, Plan, Solver


class Mine(Solver):
    op = "activ"

    def plan(self, problem, device):
        count = c_int(problem.count)
        return Plan([Launch({kernel}, {blocks}, {threads}, {arguments}, {shared})], {more})
"""
COUNT = 250
LINE = f"activ -n 1 -c 1 -H 1 -W {COUNT} -m 0 -F 1 -i 1 --solver mine.py"
# Constants become macros, so the headers must use none of these names.
CONSTANTS = dict.fromkeys([*"ABCDEFGHIJKLMNOPQRSUVWXYZ", "BM", "TM", "DIM", "SIZE", "TYPE", "WIDTH"], 4) | {
    "T": "float"
}


def solver_text(name="copy", *, kernel=None, blocks=2, threads=128, arguments="['x', 'y', count]", shared=0, more=""):
    kernel = kernel or f"Kernel('mine.hip', {name!r}, {CONSTANTS})"
    return SOLVER.format(kernel=kernel, blocks=blocks, threads=threads, arguments=arguments, shared=shared, more=more)


def write(driver, source, name="copy", **launch):
    driver.write("mine.hip", source)
    driver.write("mine.py", solver_text(name, **launch))


def copying(statement, before=""):
    """A kernel with this statement, which is on line 6."""
    return textwrap.dedent(f"""\
        #include <hip/hip_runtime.h>
        {before}
        __global__ void copy(const float* x, float* y, int count) {{
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < count) y[i] = x[i];
            {statement}
        }}
    """)
