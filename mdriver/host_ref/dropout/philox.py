"""Philox4x32-10, as dropout's kernels draw it. NumPy's own Philox is the 4x64 one."""

import numpy as np

from mdriver.host_ref.lib.data import Array

_LOW, _HALF = np.uint64(2**32 - 1), np.uint64(32)


def draws(start: int, count: int, key: int) -> Array:
    """Draw i is word i % 4 for the counter i // 4."""
    counters = np.arange(start // 4, (start + count + 3) // 4, dtype=np.uint64)
    a, b, c, d = counters & _LOW, counters >> _HALF, np.zeros_like(counters), np.zeros_like(counters)
    for step in range(10):
        of_a, of_c = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a = (of_c >> _HALF) ^ b ^ np.uint64((key + step * 0x9E3779B9) % 2**32)
        c = (of_a >> _HALF) ^ d ^ np.uint64(((key >> 32) + step * 0xBB67AE85) % 2**32)
        b, d = of_c & _LOW, of_a & _LOW
    return np.stack([a, b, c, d], axis=1).ravel()[start % 4 :][:count]
