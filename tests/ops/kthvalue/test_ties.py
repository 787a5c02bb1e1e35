"""Any index of the k-th value is right, and no other is."""

import pytest

from tests.ops.kthvalue.cases import BISECT, KEYS
from tests.support.tiers import thorough

LINE = "kthvaluebfp16 -D 30x70 -k 61"


def test_the_last_of_equal_values_passes(mdriver):
    last_in_each_lane = (
        BISECT,
        "for (u32 i = HELD; i-- > 0;) first = keys[i] == kth",
        "for (u32 i = 0; i < HELD; ++i) first = keys[i] == kth && position(i) < LENGTH",
    )
    mdriver.planted(last_in_each_lane).assert_all_pass([LINE])


@pytest.mark.parametrize(
    "edit",
    [
        (KEYS, "size > INFINITE ? LAST_KEY", "size > INFINITE && !(bits & SIGN) ? LAST_KEY"),
        thorough((KEYS, "SIGN - size", "size")),
        thorough((BISECT, "return a + b; }) < k", "return a + b; }) <= k")),
    ],
    ids=["a negative NaN comes first", "negative values in reverse", "k counts from 0"],
)
def test_a_wrong_order_fails(mdriver, edit):
    mdriver.assert_caught([edit], [LINE])
