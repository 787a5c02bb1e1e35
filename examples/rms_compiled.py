"""An RMS norm and its gradients in plain PyTorch, which torch.compile fuses.

mdriver t5layernormfp16 --input 16384x4096 -F 1 -t 1 --solver examples/rms_compiled.py:forward
mdriver t5layernormfp16 --input 16384x4096 -F 2 -t 1 --solver examples/rms_compiled.py:backward
"""

import torch


@torch.compile
def normalise(x, w, epsilon):
    wide = x.float()
    rstd = torch.rsqrt(wide.square().mean(-1, keepdim=True) + epsilon)
    return (wide * rstd * w).to(x.dtype), rstd.to(x.dtype)


def forward(x, w, problem):
    """mdriver passes the inputs by name, and tells the returned y from rstd by their shapes."""
    return normalise(x, w, problem.epsilon)


@torch.compile
def backward(x, dy, w, rstd):
    rstd = rstd.float().unsqueeze(-1)
    xhat, g = x * rstd, dy.float() * w
    dx = rstd * (g - xhat * (g * xhat).mean(-1, keepdim=True))
    dw = (dy * xhat).flatten(0, -2).sum(0)
    return {"dx": dx.to(x.dtype), "dw": dw.to(w.dtype)}
