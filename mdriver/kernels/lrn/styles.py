"""Which style suits which class of shape."""

import math
from collections.abc import Iterator

from mdriver.kernels.lrn.tiling import Style
from mdriver.ops.lrn import Lrn


def styles(problem: Lrn) -> Iterator[Style]:
    columns = math.gcd(problem.columns.length, 4)
    if not problem.cross and columns < 4:
        yield Style(4, 16, 2, 512, stage_bytes=48 << 10)
    yield Style(columns, 32, 4, 512)
