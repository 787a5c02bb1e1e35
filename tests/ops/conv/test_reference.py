"""The convolution's reference is right however it is cut into tiles, and its scratch memory is bounded."""

import contextlib
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.core.conditions import Conditions, Coverage
from mdriver.host_ref.conv import ConvReference, tiling
from mdriver.host_ref.lib.reference import scratch_bytes
from mdriver.host_ref.lib.workers import Workers
from tests.ops.conv.problems import RESULTS, in_memory, random_cases
from tests.support.lines import problem_of, problems_of
from tests.support.tiers import in_turns

FULL, SAMPLED = (Conditions(1, coverage=coverage) for coverage in (Coverage.FULL, Coverage.SAMPLED))


class Memory(dict):
    def read(self, name, window):
        starts = window.start + window.pitch * np.arange(window.shape[0])
        return np.stack([self[name][start : start + window.run] for start in starts]).reshape(window.shape)


def cut(box):
    return tuple(slice(along.start, along.stop) for along in box.ranges)


@settings(max_examples=60)
@given(random_cases(["conv"]), st.sampled_from([2**20, 4000, 300]))
def check_against_pytorch(torch, workers, patch, checksums, case, room):
    random = np.random.default_rng(0)
    for problem in problems_of(case.line):
        tensors = {tensor.name: random.uniform(-1, 1, tensor.shape) for tensor in problem.operands}
        name, expected = RESULTS[problem.pass_name], case.by_torch(torch, problem.pass_name, tensors)
        layouts = dict(zip("xwy", case.layouts, strict=True))
        memory = Memory(
            (key, in_memory(values, layouts[key[-1]], case.vector) if key[-1] in layouts else values.ravel())
            for key, values in {**tensors, name: expected}.items()
        )
        patch.setattr(tiling, "_LARGEST_MATRIX", max(room, problem.flops // 200))
        patch.setattr(tiling, "_LARGEST_BOX", max(room // 4, problem.flops // 800))
        computed, folded = np.full_like(expected, np.nan), []

        def expect(_, box, values, error, computed=computed):
            assert np.isnan(computed[cut(box)]).all(), "no element is given twice"
            computed[cut(box)] = values

        ConvReference(problem, FULL).for_plan(1, None).compute(memory, workers, {name: 1}, expect)
        np.testing.assert_allclose(computed, expected, rtol=0, atol=1e-11)
        if (sampled := ConvReference(problem, SAMPLED)).sampled:
            sampled.compute_checksum(
                memory, workers, {name: 1}, lambda *sums, folded=folded: folded.append(sums[2] - sums[3])
            )
            assert max(abs(difference).max() for difference in folded) < 1e-10
            checksums.append(problem.pass_name)


def test_every_tiling_and_its_checksum_agree_with_pytorch(torch, monkeypatch):
    checksums = []
    with contextlib.closing(Workers(1)) as workers:
        check_against_pytorch(torch, workers, monkeypatch, checksums)
    assert all(checksums.count(name) >= 5 for name in ("fwd", "bwd", "wrw")), checksums


class Enough(Exception):
    pass


class Ones:
    def read(self, name, window):
        return np.ones(window.shape, np.float32)


EXTREME_SHAPES = [
    "-n 64 -c 64 -H 56 -W 56 -k 64",
    "-n 1 -c 1 -H 3 -W 9000000 -k 2",
    "-n 1 -c 3000 -H 3 -W 3 -k 3000 -f NHWC",
    "-n 1 -c 200 -H 150 -W 150 -k 1 -y 140 -x 145",
    "-n 2 -c 1 -H 4000 -W 4000 -k 1 -l 1500 -j 1500 -u 20 -v 20",
    "-n 5000000 -c 1 -H 1 -W 1 -k 2 -y 1 -x 1 -I CHWN",
]


@pytest.mark.parametrize(("shape", "direction"), in_turns(EXTREME_SHAPES, [1, 2, 4]))
def test_scratch_memory_is_bounded_whatever_the_shape(shape, direction):
    problem = problem_of(f"conv {shape} -F {direction}")
    blocks = []

    def expect(name, box, *values):
        blocks.append(box)
        if len(blocks) == 2:
            raise Enough

    tracemalloc.start()
    try:
        with contextlib.closing(Workers(1)) as workers, contextlib.suppress(Enough):
            ConvReference(problem, FULL).compute(Ones(), workers, {problem.result.name: 1}, expect)
        assert blocks and tracemalloc.get_traced_memory()[1] < scratch_bytes(1)
    finally:
        tracemalloc.stop()


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "dtype"), [("fp8", ml_dtypes.float8_e4m3fnuz), ("bf8", ml_dtypes.float8_e5m2fnuz)])
def test_8_bit_floats_round_to_nearest_even_and_saturate(mdriver, tmp_path, name, dtype):
    every = np.unique(np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32))[:-1]  # without NaN
    ties = (every[1:] + every[:-1]) / 2
    x = np.concatenate([every, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), [1e9, -1e9]], dtype="f4")
    x.tofile(tmp_path / "x.bin"), np.ones(1, "f4").tofile(tmp_path / "w.bin")
    line = f"conv -n 1 -c 1 -H 1 -W {x.size} -k 1 -y 1 -x 1 -F 1 -d x.bin -e w.bin -U {name} -S direct"
    (tensors,) = mdriver.dumps([line])
    np.testing.assert_array_equal(tensors["y"].ravel(), x.clip(every[0], every[-1]).astype(dtype).astype("f4"))
