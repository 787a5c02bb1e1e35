"""Single values that the host writes into generated data."""

from collections.abc import Mapping

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.boxes import offsets_in
from mdriver.host_ref.lib.reference import Box, Memory, Window


def plant(memory: Memory, tensor: Tensor, values: Mapping[int, float]) -> None:
    """Their keys count the elements in logical order."""
    for number, value in values.items():
        element = Box(tuple(range(index, index + 1) for index in np.unravel_index(number, tensor.shape)))
        offset = int(offsets_in(tensor, element).item())
        memory.write(tensor.name, Window(offset, (1, 1)), np.array([[value]]))
