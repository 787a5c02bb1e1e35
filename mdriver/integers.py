"""Exact arithmetic on sizes and counts."""


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
