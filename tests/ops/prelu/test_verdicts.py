"""The textbook form of prelu, which multiplies where ours selects."""


def test_it_needs_only_loose_nan(mdriver):
    textbook = mdriver.planted(
        ("prelu/formula.h", "x > 0 ? value : slope * value", "value * (x > 0) + slope * (value * !(x > 0))"),
        ("prelu/formula.h", "x > 0 ? 0 : x * dy", "math::minimum(x, 0) * dy"),
    )
    records = textbook.assert_every_pass(["prelu -D 8x4x100 -P 4 -F 0"], "--allow all")
    assert [record["allowed"] for record in records] == [["loose-nan"]] * 2
