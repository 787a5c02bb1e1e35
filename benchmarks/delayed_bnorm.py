"""A solver file: the built-in bnorm, then a kernel that waits as long as DELAYS says, a JSON file of ns by command."""

import json
import os
from ctypes import c_uint64
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdriver import Kernel, Plan, Solver
from mdriver.kernels.bnorm import SOLVERS
from mdriver.runtime.launch import EarlyLaunch


class Delayed(Solver[Any]):
    op, name = "bnorm", "delayed"

    def plan(self, problem: Any, device: Any) -> Plan:
        plan = next(solver for solver in SOLVERS if not solver.refusal(problem, device)).plan(problem, device)
        ns = json.loads(Path(os.environ["DELAYS"]).read_text()).get(problem.command, 0)
        delay = EarlyLaunch(Kernel("delay.hip", "delay"), 1, 1, [c_uint64(ns)])  # which costs less than a plain launch
        return replace(plan, launches=[*plan.launches, delay])
