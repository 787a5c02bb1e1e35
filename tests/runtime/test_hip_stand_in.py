"""The stand-in would notice if the hip back end broke the rules."""

import pytest

from tests.runtime import hip_mistakes
from tests.support import SMALL


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (hip_mistakes.another_target, "gfx90a is not gfx942"),
        (hip_mistakes.another_name, "no kernel other"),
        (hip_mistakes.short_arguments, "12 bytes of arguments, not 16"),
        (hip_mistakes.host_pointers, "argument 1 of hold is no device pointer"),
        (hip_mistakes.two_threads, "hold takes 1 threads at most"),
        (hip_mistakes.vast_grid, "grid too large"),
        (hip_mistakes.too_much_lds, "65537 bytes of LDS"),
        (hip_mistakes.long_memset, "within one alloc"),
        (hip_mistakes.no_free, "leaked: buffer"),
    ],
)
def test_the_stand_in_is_strict(hip, mistake, complaint):
    lines = hip.injecting(mistake)(f"{SMALL} --in-process").err.splitlines()
    assert any(line.startswith("stand-in: ") and complaint in line for line in lines), lines
