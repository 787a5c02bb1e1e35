"""Exact arithmetic on sizes and counts."""


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, unit: int) -> int:
    return ceil_div(a, unit) * unit


def power_of_two_from(a: int) -> int:
    """The least that is not below `a`."""
    return 1 << (a - 1).bit_length()
