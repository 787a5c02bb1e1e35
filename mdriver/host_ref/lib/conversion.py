"""From the types in which tensors are stored to those in which references compute."""

from mdriver.host_ref.lib.data import Array


def convert(stored: Array, out: Array) -> Array:
    """Fills and returns `out`, which has the same shape, and any type and strides."""
    out[...] = stored
    return out
