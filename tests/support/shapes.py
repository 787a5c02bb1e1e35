"""Parts of random lines."""

import math

from hypothesis import strategies as st

suffixes = st.sampled_from(["", "fp16", "bfp16"])
lengths = st.sampled_from([1, 2, 3, 7, 8, 16, 49, 64, 257, 1000, 4099, 50257]) | st.integers(1, 40)


@st.composite
def shapes(draw, elements=30000, ranks=range(1, 6)):
    shape = []
    for _ in range(draw(st.sampled_from(ranks))):
        length = draw(lengths)
        shape.insert(draw(st.integers(0, len(shape))), min(length, elements // math.prod(shape)))
    return shape


def axes(shape):
    return st.sampled_from(range(len(shape)))


def choices(flags):
    """Each flag with one of its values."""
    values = st.tuples(*map(st.sampled_from, flags.values()))
    return values.map(lambda drawn: " ".join(f"{flag} {value}" for flag, value in zip(flags, drawn, strict=True)))
