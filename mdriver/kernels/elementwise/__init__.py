"""The solvers of activ, tensorop and dropout: one kernel on the skeleton in share.h."""

import itertools
from collections.abc import Mapping, Sequence
from ctypes import c_float, c_uint32, c_uint64
from typing import NamedTuple, TypeVar

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.ops.activ import Activ
from mdriver.ops.dropout import Dropout
from mdriver.ops.lib.elementwise import Elementwise
from mdriver.ops.tensorop import TensorOp
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch, most_blocks

E = TypeVar("E", bound=Elementwise)


class Formula(NamedTuple):
    kernel: str
    arguments: Sequence[Argument]
    constants: Mapping[str, int | str] = {}


class Stream(Solver[E]):
    name = "stream"

    def formula(self, problem: E) -> Formula:
        raise NotImplementedError

    def plan(self, problem: E, device: DeviceInfo) -> Plan:
        if device.backend == "cpu":  # a fiber is costly to start
            return self._plan(problem, threads=64, packs=4)
        return self._plan(problem, threads=256, packs=1)

    def plans(self, problem: E, device: DeviceInfo) -> Sequence[Plan]:
        return [self._plan(problem, *style) for style in itertools.product((64, 128, 256, 512), (1, 2, 4))]

    def _plan(self, problem: E, threads: int, packs: int) -> Plan:
        name, arguments, constants = self.formula(problem)
        tiles, rest = divmod(problem.count, threads * packs * 16 // problem.dtype.size)
        blocks = min(tiles + ceil_div(rest, threads), most_blocks(threads))
        code = kernel(
            f"elementwise/{self.op}.hip", name, TYPE=problem.dtype.name, THREADS=threads, PACKS=packs, **constants
        )
        launch = Launch(code, blocks, threads, [*arguments, c_uint64(problem.count), c_uint32(blocks)])
        return Plan([launch], variant={"threads": threads, "packs": packs})


class ActivStream(Stream[Activ]):
    op = "activ"

    def formula(self, problem: Activ) -> Formula:
        act, constants = (c_float * 3)(*problem.activation.parameters), {"ACTIVATION": problem.activation.kind.name}
        if problem.backward:
            return Formula("activ_backward", ["x", "dy", "dx", act], constants)
        return Formula("activ_forward", ["x", "y", act], constants)


class TensorOpStream(Stream[TensorOp]):
    op = "tensorop"

    def formula(self, problem: TensorOp) -> Formula:
        constants: dict[str, int | str] = {"OPERATION": problem.operation.name, "BLENDS": bool(problem.beta)}
        if problem.operation.unary:
            return Formula("tensorop_unary", ["a", c_float(problem.value)], constants)
        factors = map(c_float, (problem.alpha1, problem.alpha2, problem.beta))
        return Formula("tensorop_binary", ["a", "b", "c", *factors], constants)


class DropoutStream(Stream[Dropout]):
    op = "dropout"

    def formula(self, problem: Dropout) -> Formula:
        arguments = [problem.source, "mask", problem.result, c_float(problem.scale)]
        if problem.draws:
            return Formula("dropout_drawing", [*arguments, c_uint64(problem.seed), c_uint64(problem.threshold)])
        return Formula("dropout_masking", arguments)
