"""adam and transformersadamw through the operators that PyTorch's optimisers call with `fused=True`."""

from functools import partial
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call
from mdriver.ops.adam import Adam
from mdriver.ops.lib.optimiser import Optimiser
from mdriver.providers.torch.lib.bridge import TorchSolver

_LATE_STEP, _IDLE_RATE = 2**40, 2.0**-100


class TorchAdam(TorchSolver[Optimiser]):
    def allowances(self, problem: Optimiser, on_cpu: bool) -> list[Allowance]:
        """Its running maximum passes over a NaN."""
        return [Allowance.LOOSE_NAN] * problem.amsgrad

    def call(self, torch: Any, problem: Optimiser, tensors: dict[str, Any]) -> Call:
        dw, w = tensors["dw"], tensors["w"]
        step, settings = problem.step, {"lr": problem.lr, "eps": problem.eps, "weight_decay": problem.weight_decay}
        if not isinstance(problem, Adam):  # AdamW becomes this form where its own bias corrections have died away
            update, step = problem.update, _LATE_STEP
            lr = update.step_size or _IDLE_RATE
            settings = {"lr": lr, "eps": update.eps, "weight_decay": (1 - update.keep) / lr}
        name = "_fused_adam_" if isinstance(problem, Adam) and not problem.decoupled else "_fused_adamw_"
        operator = partial(
            getattr(torch, name),
            beta1=problem.beta1,
            beta2=problem.beta2,
            amsgrad=problem.amsgrad,
            maximize=problem.update.sign < 0,
            grad_scale=tensors["scale"].float()[0] if problem.amp else None,
            found_inf=tensors["found_inf"].float()[0] if problem.amp else None,
            **settings,
        )
        state = [[tensors[name]] if name in tensors else [] for name in ("m", "v", "vmax")]
        steps = [torch.tensor(float(step), device=w.device)]
        # With AMP it wants the gradient in the parameter's type, and unscales that in place.
        return Call(
            lambda: operator([w], [dw.to(w.dtype, copy=problem.amp)], *state, steps), implementation=lambda: name
        )


SOLVER = TorchAdam()
