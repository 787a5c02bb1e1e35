"""An RMS norm in Triton, with one program for each row.

mdriver t5layernormfp16 --input 16384x4096 -F 1 -t 1 --solver examples/rms_triton.py:rms_norm
"""

import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2, 4, 8, 16, 32)], key=["length"])
@triton.jit
def normalise_row(x, w, y, rstd, length, epsilon, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK)
    inside = columns < length
    values = tl.load(x + row * length + columns, mask=inside, other=0).to(tl.float32)
    weights = tl.load(w + columns, mask=inside).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / length + epsilon)
    tl.store(y + row * length + columns, values * scale * weights, mask=inside)
    tl.store(rstd + row, scale)


def rms_norm(x, w, y, rstd, problem):
    """mdriver passes the tensors by name. This takes its outputs, and writes them in place."""
    assert problem.affine and x.is_contiguous()
    length = x.shape[-1]
    grid = (x.numel() // length,)
    normalise_row[grid](x, w, y, rstd, length, problem.epsilon, BLOCK=triton.next_power_of_2(length))
