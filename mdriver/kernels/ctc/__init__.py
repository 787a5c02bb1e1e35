"""The solver for ctc. Only one of its three launches goes step by step, and that one never touches x or dx."""

import itertools
from array import array
from ctypes import Structure, c_uint32, c_void_p

from mdriver.base.integers import ceil_div, power_of_two_from, round_up
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.kernels.lib.workspace import Workspace, address_of
from mdriver.ops.ctc import Ctc
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import MOST_THREADS, Argument, Buffers, Launch, most_blocks

_THREADS = 256
_MOST_HELD = 32  # scores in a thread's registers
_FEW_PAIRS, _MOST_OWN = 512, 8  # in a block at one for each thread; in a thread
_PAIR_BYTES = 16


class _Lattice(Structure):
    _fields_ = (("arrays", c_void_p * 9), *((name, c_uint32) for name in ("steps", "samples", "pairs", "blank")))


class ForwardBackward(Solver[Ctc]):
    name = "lattice"

    def refusal(self, problem: Ctc, device: DeviceInfo) -> str | None:
        if max(problem.label_lengths) >= _MOST_OWN * MOST_THREADS:
            return f"it takes at most {_MOST_OWN * MOST_THREADS - 1} labels in a sample"
        most = most_blocks(_THREADS)
        return f"the steps times the samples exceed {most}" if problem.steps * problem.samples > most else None

    def plan(self, problem: Ctc, device: DeviceInfo) -> Plan:
        samples, pairs, rows = problem.samples, max(problem.label_lengths) + 1, problem.steps * problem.samples
        starts, workspace = array("I", itertools.accumulate(problem.label_lengths, initial=0)).tobytes(), Workspace()
        sizes = len(starts), 4 * rows * pairs, *[_PAIR_BYTES * rows * pairs] * 2, 8 * samples, 4 * samples * pairs
        arrays = [*map(address_of, ("labels", "label_lengths", "input_lengths")), *map(workspace.take, sizes)]

        def lattice(buffers: Buffers) -> Argument:
            return _Lattice(tuple(address(buffers) for address in arrays), problem.steps, samples, pairs, problem.blank)

        def launch(name: str, blocks: int, threads: int, *tensors: str, **constants: int) -> Launch:
            constants |= {"CLASSES": problem.classes, "APPLIES_SOFTMAX": problem.applies_softmax, "THREADS": threads}
            return Launch(kernel(f"ctc/{name}.hip", f"ctc_{name}", **constants), blocks, threads, [lattice, *tensors])

        def by_rows(name: str, lanes: int, *tensors: str, **constants: int) -> Launch:
            return launch(name, ceil_div(rows * lanes, _THREADS), _THREADS, *tensors, LANES=lanes, **constants)

        own = min(_MOST_OWN, power_of_two_from(ceil_div(pairs, _FEW_PAIRS)))
        lanes = _lanes(max(problem.classes, pairs), device) if problem.classes <= _MOST_HELD * device.wave else _THREADS
        launches = [
            by_rows("emissions", lanes, "x", "dx", MOST_HELD=_MOST_HELD),
            launch("paths", 3 * samples, round_up(ceil_div(pairs, own), device.wave), "loss", OWN=own, LANES=1),
            by_rows("gradient", _lanes(pairs, device), "dx"),
        ]
        chain = ceil_div(problem.classes, lanes) + lanes.bit_length()
        return Plan(launches, workspace.size, min(problem.terms, chain), tables=starts)


def _lanes(elements: int, device: DeviceInfo) -> int:
    """Of one wave, that share a row. On the cpu a thread is costly to start."""
    return min(device.wave, power_of_two_from(ceil_div(elements, 32 if device.backend == "cpu" else 2)))


SOLVERS = (ForwardBackward(),)
