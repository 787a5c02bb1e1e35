"""pool's flags, lines and raw files."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdriver.commands.lib.request import read_request
from mdriver.ops.pool import Axis
from tests.support.result import NUMBER

MAXIMA = "poolfp16 --input 2x3x11x12 -p 1 -q 1 -v 2 -u 2"


def request(line):
    return read_request(line.split())


def test_the_lines_and_the_raw_files(mdriver):
    x = np.random.default_rng(1).permutation(2 * 3 * 11 * 12).astype(np.float16).reshape(2, 3, 11, 12)
    x.tofile(mdriver.folder / "x.bin")
    np.ones((2, 3, 6, 6), np.float16).tofile(mdriver.folder / "dy.bin")
    result = mdriver(f"{MAXIMA} -t 1 -w 1 -i 2 -U 1 -j x.bin -k dy.bin -l out").assert_passed()
    result.assert_lines(
        "Read data from input file x.bin",
        r"Wall-clock Time Forward Pooling Elapsed: [\d.]+ ms",
        r"GPU Kernel Time Forward Pooling Elapsed: [\d.]+ ms",
        r"Forward Pooling Verifies OK against multi-threaded CPU reference \(0, 0\)",
        "Wrote output to file out/dump_din.bin",
        r"GPU Kernel Time Backward Pooling Elapsed: [\d.]+ ms",
        rf"Backward Pooling Verifies OK against multi-threaded CPU reference \({NUMBER}, 4\)",
    )

    def dumped(name, dtype=np.float16):
        return np.fromfile(mdriver.folder / f"out/dump_{name}.bin", dtype)

    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2].reshape(-1, 9)
    assert np.array_equal(dumped("in"), x.ravel()) and np.array_equal(dumped("out"), windows.max(axis=1))
    assert np.array_equal(dumped("mask", np.uint8), windows.argmax(axis=1))
    assert np.array_equal(
        dumped("din"), np.bincount(dumped("out").astype(int), minlength=x.size)[x.ravel().astype(int)]
    )
    assert dumped("dout").sum() == len(windows)


@pytest.mark.thorough
def test_the_lines_of_a_failure(mdriver):
    np.arange(2 * 3 * 11 * 12, dtype=np.float16).tofile(mdriver.folder / "x.bin")
    faulty = mdriver.planted(
        (
            "pool/pooled.h",
            "math::maximum(value, later.value) : value",
            "math::maximum(value, later.value / 2) : value",
        )
    )
    result = faulty(f"{MAXIMA} -i 1 -j x.bin")
    assert (result.code, result.err) == (1, "")
    result.assert_lines(
        rf"Forward Pooling verification FAILED against single-threaded CPU reference: {NUMBER} > {NUMBER} .*",
        r"  worst element: y\[.*",
        "  reproduce: .*mdriver poolfp16 --input 2x3x11x12,NCHW .* --store_mask 1 -F 1 -j x.bin .*",
        "Backward Pooling Verifies OK .*",
    )


def test_lines_from_the_field(mdriver):
    lines = [
        "pool -M 0 -n 2 -c 3 -H 8 -W 8 -y 2 -x 2 -p 0 -q 0 -v 2 -u 2 -m max -F 2 -t 1 -i 1",
        "poolfp16 -M 0 --input 1x3x255x255,195075x65025x255x1 -y 255 -x 255 -p 0 -q 0 -v 1 -u 1 -m avg -F 1 -t 1 -i 1",
    ]
    backward, forward = mdriver.assert_all_pass(lines)
    assert (backward["bytes"], forward["bytes"]) == (96 * (4 + 1) + 384 * 4, 2 * (195075 + 3))


@pytest.mark.parametrize(
    "spellings",
    [
        ["", "-n 100", "-W 32", "--input 100x3x32x32,3072x1024x32x1 -z valid", "-O 100x3x30x30,nchw"],
        ["-W 2x4x5x6,NHWC -p 1 -q 1", "-W 2x4x5x6,120x1x24x4 -z same", "-W 2x4x5x6,NHWC -z same -H 2x4x5x6"],
        ["-d 3 -n 1 -c 2 -D 4 -H 5 -W 6 -M 0", "-c 2 -n 1 -D 4 -H 5 -W 6", "-W 1x2x4x5x6,7x120x30x6x1 -M 1"],
        ["-W 2x3x40x40 -M 1", "-W 2x3x40x40 -M 1 -I miopenIndexUint16"],
        ["-W 1x3x8x8,1x100x10x1 -y 2 -z same -m avg", "-W 1x3x8x8,999x100x10x1 -y 2 -z same -m avg -M 1"],
        ["-W 2x3x8x8 -D 2x3x8x8,CHWN -O 2x3x6x6,NHWC", "-W 2x3x8x8 -D 2x3x8x8,1x128x16x2 -O 2x3x6x6,108x1x18x3"],
    ],
)
def test_equal_problems_have_one_command_which_gives_them_back(spellings):
    (problems,) = {request(f"pool {spelling}").problems for spelling in spellings}
    assert [request(problem.command).problems for problem in problems] == [(problem,) for problem in problems]


@pytest.mark.parametrize(
    ("flags", "lengths"),
    [
        ("-y 3 -x 4 -v 2 -u 3 -p 1", (5, 3)),
        ("-y 4 -x 4 -v 3 -u 2 -z same", (4, 6)),
        ("-y 4 -x 4 -v 3 -u 2 -p 5 -z valid", (3, 4)),
        ("-y 13 -x 99 -p 1", (1, 1)),
    ],
)
def test_output_lengths(flags, lengths):
    assert request(f"pool --input 1x1x10x11 {flags}").problems[0].tensor("y").shape[2:] == lengths


@given(*(st.integers(least, 12) for least in (1, 1, 1, 0)), st.booleans())
def test_the_operations_behind_a_value(cells, size, stride, pad, same):
    axis = Axis.same(cells, size, stride) if same else Axis.padded(cells, size, stride, pad)
    taps = np.arange(cells) - axis.start(np.arange(axis.windows))[:, None]
    inside = (taps >= 0) & (taps < size)
    assert (axis.most_cells, axis.most_windows) == (inside.sum(axis=1).max(), inside.sum(axis=0).max())


def test_a_narrow_index_type_is_widened_with_a_note():
    widened, fitting = request("pool --input 1x1x16x17 -M 1"), request("pool --input 1x1x16x16 -M 1")
    assert widened.notes == ("Note: miopenIndexUint8 cannot hold offsets up to 271; using miopenIndexUint16.",)
    assert [one.problems[0].tensor("mask").dtype.size for one in (widened, fitting)] == [2, 1] and not fitting.notes
