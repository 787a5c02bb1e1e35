"""Reading windows and boxes of a tensor from a device."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.core.tensor import BF8, FP8, INT8, INT32, Role, Tensor
from mdriver.host_ref.lib import boxes
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import numpy_type
from mdriver.host_ref.lib.reference import Box

READ_WINDOWS = """
    import contextlib
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    from mdriver.core.tensor import UINT8, Role, Tensor
    from mdriver.harness import transfers
    from mdriver.host_ref.lib.reference import Window
    from mdriver.runtime import gpu
    from mdriver.runtime.backends import open_device
    from mdriver.runtime.device import DeviceRequest

    gpu._LONGEST_PITCH = 1000
    data = np.random.default_rng(0).integers(0, 256, 5000, np.uint8)
    tensor = Tensor("x", Role.INPUT, UINT8, data.shape)
    shapes = [(1, 1, 0), (1, 5000, 0), (9, 8, 8), (99, 16, 48), (150, 3, 31), (3, 1, 7), (70, 6, 64), (40, 8, 10)]
    shapes += [(3, 600, 700), (4, 5, 1500), (5, 9, 2), (3, 4, 0)]

    def check(shape):
        number, run, pitch = shape
        start = data.size - (number - 1) * pitch - run  # it ends where the allocation does
        expected = data[start + pitch * np.arange(number)[:, None] + np.arange(run)]
        found = transfers.read(device, address, tensor, Window(start, (number, run), pitch))
        np.testing.assert_array_equal(found, expected, str(shape))

    with contextlib.closing(open_device(DeviceRequest())) as device, ThreadPoolExecutor(3) as pool:
        source, address = device.allocate(data.size), device.allocate(data.size)
        device.upload(source, data.ctypes.data, data.size)
        for shape in shapes:
            device.queue_set(address, 0, data.size)
            device.synchronize()
            device.queue_copy(address, source, data.size)  # which the read must wait for
            check(shape)
        list(pool.map(check, shapes))
"""


@pytest.mark.gpu
def test_windows_of_any_pitch_are_read(mdriver):
    result = mdriver.python(READ_WINDOWS)
    assert result.code == 0, result.err


def test_hip_reads_many_runs_in_a_call(hip):
    result = hip.env(MDRIVER_BACKEND="hip").python(READ_WINDOWS)
    assert result.code == 0 and not result.err, result.err
    assert 0 < sum(name.startswith("hipMemcpy") for name, _ in hip.hip_calls()) < 100, "for over 750 runs"


@pytest.mark.thorough
def test_a_read_of_many_runs_is_under_the_time_out(hip):
    hanging = hip.env(STANDIN_FAIL="hipMemcpy2D:hang")
    hanging("bnorm -n 4 -c 2 -H 150 -W 150 -m 1 -i 1 --timeout 2").assert_refused(4, "timed out after 2 s")


class Offsets:
    """A memory in which each element holds its offset."""

    def __init__(self):
        self.windows = []

    def read(self, name, window):
        self.windows.append(window)
        return window.offset_of(np.arange(math.prod(window.shape), dtype=np.int32)).reshape(window.shape)


def windows_that_read(tensor, box):
    memory = Offsets()
    values = boxes.read_box(memory, tensor, box, np.empty(box.shape))
    np.testing.assert_array_equal(values, boxes.offsets_in(tensor, box))
    assert all(window.offset_of(math.prod(window.shape) - 1) < tensor.extent for window in memory.windows)
    assert all(math.prod(window.shape) <= boxes._LONGEST_TRANSFER for window in memory.windows)
    return memory.windows


@settings(max_examples=60)
@given(st.data())
def test_any_box_is_read_in_any_layout(data):
    shape = data.draw(st.lists(st.sampled_from([1, 3, 8, 70]), min_size=2, max_size=5))
    order = data.draw(st.permutations(range(len(shape))))
    strides, stride = [0] * len(shape), data.draw(st.sampled_from([1, 1, 2]))
    for axis in reversed(order):
        strides[axis], stride = stride, stride * shape[axis] + data.draw(st.sampled_from([0, 0, 1]))
    starts = [data.draw(st.integers(0, length - 1)) for length in shape]
    ranges = [range(start, length)[: data.draw(st.integers(1, 9))] for start, length in zip(starts, shape, strict=True)]
    tensor = Tensor("x", Role.INPUT, INT32, tuple(shape), order=tuple(order), gapped_strides=tuple(strides))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(boxes, "_LONGEST_TRANSFER", data.draw(st.sampled_from([7, 300, 1 << 19])))
        boxes._cheapest.cache_clear()
        windows_that_read(tensor, Box(tuple(ranges)))
    boxes._cheapest.cache_clear()


@pytest.mark.parametrize(
    ("shape", "channels_last", "lengths", "windows"),
    [
        ((1, 256, 19, 146, 258), False, (1, 32, 3, 5, 258), [(32, 1290)] * 3),
        ((8, 512, 56, 56), True, (4, 8, 56, 56), [(4 * 56 * 56, 8)]),
        ((8, 64, 56, 56), False, (2, 64, 56, 56), [(1, 2 * 64 * 56 * 56)]),
    ],
)
def test_a_box_takes_few_windows(shape, channels_last, lengths, windows):
    tensor = Tensor("x", Role.INPUT, INT32, shape, channels_last)
    assert [window.shape for window in windows_that_read(tensor, Box(tuple(map(range, lengths))))] == windows


@pytest.mark.parametrize(("dtype", "wanted"), list(itertools.product([FP8, BF8, INT8], [np.float32, np.float64])))
def test_every_byte_converts_as_numpy_casts_it(dtype, wanted):
    stored = np.arange(256, dtype=np.uint8).view(numpy_type(dtype)).reshape(8, 32)
    np.testing.assert_array_equal(convert(stored, np.empty((32, 16), wanted)[:, ::2].T), stored.astype(wanted))
