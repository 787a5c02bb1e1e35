"""Solvers for kthvalue. Both give the first index of the k-th value."""

from ctypes import c_uint32, c_uint64

from mdriver.base.integers import ceil_div, power_of_two_from
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.kernels.lib.axes import index_type, merged, pairs
from mdriver.kernels.lib.workspace import Workspace
from mdriver.ops.kthvalue import Kthvalue
from mdriver.ops.lib.shapes import with_length
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import EarlyLaunch, Launch, most_blocks
from mdriver.runtime.source import Kernel

_THREADS = 256
_MOST_HELD = 32  # keys, by one thread
_SHORTEST_PART = 8192  # of a row
_BLOCKS_FOR_A_UNIT = 8
_PASSES = {4: 3, 2: 2}  # by the size of a value


def _kernel(source: str, name: str, problem: Kthvalue, **constants: int) -> Kernel:
    strides = problem.tensors[0].strides
    return kernel(
        f"kthvalue/{source}.hip",
        f"kthvalue_{name}",
        TYPE=problem.dtype.name,
        INDEX_T=index_type(problem),
        LENGTH=problem.terms,
        PITCH=strides[problem.axis],
        ROW_AXES=pairs(merged(with_length(problem.shape, problem.axis, 1), strides)),
        **constants,
    )


class Bisect(Solver[Kthvalue]):
    name = "bisect"

    def refusal(self, problem: Kthvalue, device: DeviceInfo) -> str | None:
        if problem.terms > _MOST_HELD * device.wave:
            return f"a wave holds rows of at most {_MOST_HELD * device.wave} values"
        return None

    def plan(self, problem: Kthvalue, device: DeviceInfo) -> Plan:
        lanes, threads = power_of_two_from(ceil_div(problem.terms, _MOST_HELD)), 64 if device.backend == "cpu" else 128
        code = _kernel("bisect", "bisect", problem, THREADS=threads, LANES=lanes, HELD=ceil_div(problem.terms, lanes))
        arguments = ["x", "y", "indices", c_uint32(problem.k), c_uint64(problem.results)]
        return Plan([Launch(code, ceil_div(problem.results * lanes, threads), threads, arguments)])


class Radix(Solver[Kthvalue]):
    name = "radix"

    def refusal(self, problem: Kthvalue, device: DeviceInfo) -> str | None:
        return "it counts a row's values in 31 bits" if problem.terms >= 2**31 else None

    def plan(self, problem: Kthvalue, device: DeviceInfo) -> Plan:
        rows, k, threads = problem.results, c_uint32(problem.k), 64 if device.backend == "cpu" else _THREADS
        parts = min(_BLOCKS_FOR_A_UNIT * device.compute_units // rows, problem.terms // _SHORTEST_PART)
        passes = _PASSES[problem.dtype.size]
        bits = ceil_div(8 * problem.dtype.size, passes)
        constants = {"THREADS": threads, "PASSES": passes, "DIGIT_BITS": bits, "PARTS": max(1, parts)}
        if parts < 2:
            code, blocks = _kernel("radix", "radix", problem, **constants), min(rows, most_blocks(threads))
            return Plan([Launch(code, blocks, threads, ["x", "y", "indices", k, c_uint64(rows), c_uint32(blocks)])])
        count, pick = (_kernel("radix", name, problem, **constants) for name in ("count", "pick"))
        workspace, launches = Workspace(), []
        state = [workspace.pointer(rows * words * 4) for words in (2 << bits, 2)]  # of a Histogram and a Search
        for number in range(passes):
            launches += [
                (EarlyLaunch if number else Launch)(count, rows * parts, threads, ["x", *state, c_uint32(number)]),
                EarlyLaunch(pick, rows, threads, ["x", *state, c_uint32(number), "y", "indices", k]),
            ]
        return Plan(launches, workspace.size)


SOLVERS = (Bisect(), Radix())
