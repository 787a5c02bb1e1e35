from hypothesis import given
from hypothesis import strategies as st

from mdriver.kernels.lib.divisor import divisor


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_division_by_a_factor_is_exact(value, dividend):
    found = divisor(value)
    for number in (dividend, 2**31 - 1, max(0, dividend // value * value - 1)):
        assert ((number * found.factor >> 32) + number) % 2**32 >> found.shift == number // value
