"""adam and transformersadamw through the functions that MIOpenDriver calls, here with the inputs as outputs."""

from ctypes import c_bool, c_float, c_uint

from mdriver.core.plan import Call, Plan
from mdriver.ops.adam import Adam
from mdriver.ops.lib.optimiser import Optimiser
from mdriver.ops.transformersadamw import TransformersAdamW
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import HANDLE, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "FusedAdamWithOutput": (HANDLE, *TENSOR * 12, c_uint, *[c_float] * 5, *[c_bool] * 3, *TENSOR * 2),
        "TransformersAdamWWithOutput": (HANDLE, *TENSOR * 10, c_uint, *[c_float] * 6, c_bool, *TENSOR * 2),
    }
)
_OWN_STEP_SIZE = -1


class MIOpenAdam(MIOpenSolver[Optimiser]):
    def plan(self, problem: Optimiser, device: DeviceInfo) -> Plan:
        miopen = handle.current()
        numbers = problem.step, problem.lr, problem.beta1, problem.beta2, problem.weight_decay, problem.eps

        def bind(on: Operands) -> Call:
            # No problem has the copy of w in fp16, or the step as a tensor, which each call would count up.
            state, steps = on.tensors("w w w_in_fp16 dw m m v v"), on.tensors("step step")
            if isinstance(problem, Adam):
                name, state = "FusedAdamWithOutput", state + on.tensors("vmax vmax")
                settings: tuple[int, ...] = problem.amsgrad, problem.maximize, problem.decoupled
            else:
                assert isinstance(problem, TransformersAdamW)
                name, settings = "TransformersAdamWWithOutput", (_OWN_STEP_SIZE, problem.correct_bias)
            return miopen.call(name, *state, *steps, *numbers, *settings, *on.tensors("scale found_inf"))

        return planned(described(problem), bind)


SOLVER = MIOpenAdam()
