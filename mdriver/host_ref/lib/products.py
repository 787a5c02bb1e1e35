"""What the references of conv and gemm share, as both are long sums of products."""

import functools
import math
import random
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from mdriver.core.tensor import DType, Tensor
from mdriver.host_ref.lib.data import Distribution
from mdriver.host_ref.lib.reference import Box

SMALL_INTEGERS = Distribution(1, 3, either_sign=True, whole=True)
UNIFORM_RMS, INTEGER_RMS = 3**-0.5, 2.5**0.5
LONG_SUM = 4096  # terms from which the exact pass is added
FOLD, FEWEST_TO_FOLD = 32, 4  # blocks in one checksum: with more, a wrong element drowns in the others' rounding
_RANDOM_SAMPLES = 2
_HEADROOM = 8  # standard deviations from zero to the type's largest value

Block = TypeVar("Block", bound=Hashable)


def scale_to_fit(dtype: DType, terms: int, term_rms: float) -> float:
    """The power of two, at most 1, that keeps a sum within the type: saturated results would all look alike."""
    room = dtype.largest / (_HEADROOM * term_rms * math.sqrt(terms))
    return max(2.0 ** math.floor(math.log2(min(1.0, room))), 4 * dtype.tiny)


def sampled_blocks(blocks: Sequence[Block], box_of: Callable[[Block], Box], result: Tensor, seed: int) -> list[Block]:
    """The blocks at both ends, those where 32-bit offsets would wrap, and a share of the others."""
    wraps = [limit // unit + side for limit in (2**31, 2**32) for unit in (1, result.dtype.size) for side in (-1, 0)]
    marked = [result.index_of(offset) for offset in (0, result.count - 1, *wraps) if offset < result.count]

    def is_marked(block: Block) -> bool:
        ranges = box_of(block).ranges
        return any(all(i in along for i, along in zip(index, ranges, strict=True)) for index in marked)

    drawn = random.Random(seed).sample(blocks, min(len(blocks), max(_RANDOM_SAMPLES, len(blocks) // FOLD)))
    return list(dict.fromkeys([*filter(is_marked, blocks), *drawn]))


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """The workers fill the cores already, and BLAS's own threads would only spin against them."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
