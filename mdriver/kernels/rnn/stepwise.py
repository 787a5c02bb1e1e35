"""The solver whose blocks never wait: each step is a launch of gemm, for both directions, and one for the cells."""

from collections.abc import Iterator
from ctypes import c_uint32
from functools import partial

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import gemm, kernel
from mdriver.kernels.lib.workspace import as_pointer
from mdriver.kernels.rnn.layers import Layers
from mdriver.kernels.rnn.memory import Memory
from mdriver.kernels.rnn.sweep import Shape, Sweep
from mdriver.ops.gemm import Gemm
from mdriver.ops.lib.network import Network
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import EarlyLaunch, Launch

_THREADS = 256
_STATE_BYTES = 8
_CELLS_MS, _CPU_STEP_MS = 0.002, 1.0


class Stepwise(Solver[Network]):
    name = "stepwise"

    def plan(self, problem: Network, device: DeviceInfo) -> Plan:
        return Layers(problem, device, partial(launches, device)).plan({})

    def estimate_ms(self, problem: Network, device: DeviceInfo) -> float:
        """Of the sweeps alone, as the rest is the same in both solvers."""
        shape = Shape(problem, problem.backward)
        product = _product(shape)
        cells_ms = _CPU_STEP_MS if device.backend == "cpu" else _CELLS_MS
        return problem.layers * shape.steps * (gemm.fastest(product, device).estimate_ms(product, device) + cells_ms)


def _product(shape: Shape) -> Gemm:
    network = shape.network
    lengths = network.samples, shape.receives * network.width, shape.sends * network.width
    return Gemm(network.dtype, "fwd", network.directions, *lengths, trans_b=not shape.backward)


def launches(device: DeviceInfo, sweep: Sweep, memory: Memory) -> Iterator[Launch]:
    shape, network, problem = sweep.shape, sweep.shape.network, _product(sweep.shape)
    units = network.directions * network.samples * network.width
    sent, products = (memory.elements((one.name, shape.backward), one.count) for one in (problem.a, problem.c))
    plan = gemm.fastest(problem, device).plan_after_ours(problem, device)
    product = memory.borrowed(plan, a=sent, b=sweep.wh, c=products)
    code = kernel("rnn/stepwise.hip", "rnn_round", THREADS=_THREADS, **shape.constants)
    arguments = [*sweep.arguments, *map(as_pointer, (products, sent, memory.region("states", units * _STATE_BYTES)))]
    for number in range(shape.steps + 1):
        yield from product * (number > 0)
        kind = EarlyLaunch if number else Launch
        yield kind(code, ceil_div(units, _THREADS), _THREADS, [*arguments, c_uint32(number)])
