"""Solvers for batch normalisation. Each pass is one launch."""

import ctypes
from collections.abc import Sequence

from mdriver import kernels
from mdriver.kernels.bnorm.styles import default_style, search_styles
from mdriver.kernels.bnorm.tiling import Style, Tiling, item_bytes, mail_bytes, tile
from mdriver.ops.bnorm import EPSILON, MOMENTUM, BatchNorm
from mdriver.ops.solver import WORKSPACE, Buffers, Call, Plan, Solver
from mdriver.runtime.device import Argument, Device, DeviceInfo
from mdriver.runtime.source import Kernel


class _Tiled(Solver[BatchNorm]):
    def largest_team(self, device: DeviceInfo) -> int:
        return 1

    def plan(self, problem: BatchNorm, device: DeviceInfo) -> Plan:
        return self._plan(problem, device, default_style(problem, device))

    def plans(self, problem: BatchNorm, device: DeviceInfo) -> Sequence[Plan]:
        styles = [default_style(problem, device), *search_styles(problem, device)]
        plans = (self._plan(problem, device, style) for style in styles)
        return list({tuple(plan.variant.values()): plan for plan in plans}.values())

    def source_digest(self, problem: BatchNorm) -> str:
        return _source(problem).source_digest()

    def _plan(self, problem: BatchNorm, info: DeviceInfo, style: Style) -> Plan:
        tiling = tile(problem, info, style, self.largest_team(info))

        def prepare(device: Device, buffers: Buffers) -> Call:
            stash = tiling.stashed * tiling.threads * item_bytes(problem, tiling.grouping.vec)
            kernel, arguments = specialise(problem, tiling, info.wave), _arguments(problem, buffers)
            return Call(device.launcher(kernel, tiling.blocks, tiling.threads, *arguments, shared=stash))

        chain = tiling.chain(info.wave) if problem.reduces else 0
        return Plan(prepare, chain, tiling.variant(), workspace=mail_bytes(problem, tiling))


class Stream(_Tiled):
    """Inference from given statistics: one read, one write."""

    name = "stream"

    def refusal(self, problem: BatchNorm, device: DeviceInfo) -> str | None:
        return "it only runs inference from given statistics (-F 2 -r 1)" if problem.reduces else None


class Solo(_Tiled):
    """One block for each group of channels. No block waits for another, but few channels leave the device idle."""

    name = "solo"

    def refusal(self, problem: BatchNorm, device: DeviceInfo) -> str | None:
        return None if problem.reduces else "inference from given statistics has nothing to sum"


class Team(Solo):
    """Blocks share a group of channels, and keep their data on the chip while they exchange sums."""

    name = "team"

    def largest_team(self, device: DeviceInfo) -> int:
        # A whole team must run at once. On AMD there is a margin, as shader engines differ in their numbers of units.
        return max(1, device.compute_units * 7 // 8) if device.backend == "hip" else device.compute_units


SOLVERS = (Stream(), Team(), Solo())


def specialise(problem: BatchNorm, tiling: Tiling, wave: int) -> Kernel:
    view, types = tiling.grouping.view, problem.types
    return _source(
        problem,
        DATA_T=types.data.name,
        PARAM_T=types.parameter.name,
        GRAD_T=types.gradient.name,
        ACTIVATION=problem.activation.kind.name,
        SAVED=problem.saved,
        RUNNING=problem.running,
        INVERSE=problem.inverse_variance,
        ROWS=view.rows,
        CHANNELS=view.channels,
        INNER=view.inner,
        STEPS=tiling.steps,
        MAIL_SIZE=mail_bytes(problem, tiling),
        HELPERS=tiling.helpers(wave),
        TEAM_WAITS=problem.reduces,
        **{name.upper(): value for name, value in tiling.variant().items()},
    )


def _source(problem: BatchNorm, **constants: int | str) -> Kernel:
    name = "backward" if problem.pass_name == "bwd" else "forward" if problem.reduces else "inference"
    return kernels.kernel(f"bnorm/{name}.hip", f"bnorm_{name}", **constants)


def _arguments(problem: BatchNorm, buffers: Buffers) -> list[Argument]:
    scalars = [EPSILON]
    if problem.pass_name == "bwd":
        names = ["x", "dy", "scale", "bias", "saved_mean", "saved_inv", "dx", "dscale", "dbias", WORKSPACE]
    elif problem.reduces:
        running = ["running_mean", "running_var"]
        old = [f"old_{name}" for name in running] if problem.ping_pong else running
        names = ["x", "scale", "bias", "y", "saved_mean", "saved_inv", *old, *running, WORKSPACE]
        scalars += [MOMENTUM]
    else:
        names = ["x", "scale", "bias", "est_mean", "est_inv" if problem.inverse_variance else "est_var", "y"]
    activation = (ctypes.c_float * 3)(*problem.activation.parameters)
    return [*(ctypes.c_void_p(buffers.get(name)) for name in names), *map(ctypes.c_float, scalars), activation]
