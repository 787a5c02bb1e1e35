"""Batch-norm training with one block for each channel. Put it under test with:

mdriver bnormfp16 -n 32 -c 64 -m 1 -F 1 -s 1 -t 1 --solver examples/my_solver.py
"""

import math
from ctypes import c_float, c_int

from mdriver import Kernel, Launch, Plan, Solver

C_TYPES = {"bnorm": "float", "bnormfp16": "__half", "bnormbfp16": "__hip_bfloat16"}


class BlockPerChannel(Solver):
    op = "bnorm"
    name = "block_per_channel"

    def refusal(self, problem, device):
        if problem.pass_name != "train" or not problem.spatial or problem.channels_last:
            return "it only trains in spatial mode with channels first (-F 1 -m 1)"
        if problem.running or problem.activation or problem.base_arg not in C_TYPES:
            return "it has no running statistics, no activation and no 16-bit scale"
        return None

    def plan(self, problem, device, threads=256):
        batch, channels, *space = problem.shape
        plane = math.prod(space)
        kernel = Kernel("my_kernel.hip", "normalise", {"DATA": C_TYPES[problem.base_arg], "THREADS": threads})
        saved = ["saved_mean", "saved_inv"] if problem.saved else [None, None]
        arguments = ["x", "scale", "bias", "y", *saved, c_int(batch), c_int(plane), c_float(problem.epsilon)]
        return Plan(
            [Launch(kernel, blocks=channels, threads=threads, arguments=arguments)],
            chain=math.ceil(batch * plane / threads) + 40,  # a thread's additions, and then those across the block
            variant={"threads": threads},
        )

    def plans(self, problem, device):
        """What `--tuning_policy 3` chooses from."""
        return [self.plan(problem, device, threads) for threads in (64, 256, 1024)]
