"""conv's raw data files, dumps and verification cache."""

import numpy as np
import pytest

from tests.ops.conv.problems import Case, in_memory

CASE = Case("conv", 2, 8, 4, 1, False, ((7, 3, 1, 2, 1, 0), (6, 2, 0, 1, 1, 0)), ("NHWC", "CHWN", "NCHW"), 1, True)
VECTORS = Case("conv", 2, 8, 4, 1, False, CASE.axes, ("NCHW", "CHWN", "NCHW"), 4, True)
SHAPES = {"x": (2, 8, 7, 6), "w": (4, 8, 3, 2), "b": (1, 4, 1, 1), "dy": (2, 4, 4, 5)}
LINE = "conv -n 2 -c 4 -H 9 -W 8 -k 6 -F 1 -i 1"


@pytest.mark.gpu
@pytest.mark.parametrize("case", [CASE, VECTORS])
def test_files_in_and_dumps_out_in_memory_order(mdriver, torch, tmp_path, case):
    def stored(name, values):
        return (
            in_memory(values, case.layouts["xwy".index(name[-1])], case.vector) if name[-1] != "b" else values.ravel()
        )

    given = {name: np.random.default_rng(0).normal(3, 9, shape).astype("f4") for name, shape in SHAPES.items()}
    for name, values in given.items():
        stored(name, values).tofile(tmp_path / name)
    result = mdriver(f"{case.line} -d x -e w -a b -D dy -o 1 -i 3").assert_passed()
    assert all(f"Read data from input file {name}" in result.lines for name in given)
    for name, stem in (("x", "in"), ("w", "wei"), ("b", "bias"), ("dy", "dout")):
        assert (tmp_path / f"dump_{stem}.bin").read_bytes() == (tmp_path / name).read_bytes()
    for name, letter, stem in (
        ("fwd", "y", "fwd_out"),
        ("bwd", "x", "bwd_din"),
        ("wrw", "w", "bwd_dwei"),
        ("bias_bwd", "b", "bwd_db"),
    ):
        expected = stored(letter, case.by_torch(torch, name, given) + (given["b"] if name == "fwd" else 0))
        for file in (f"dump_{stem}_gpu.bin", f"dump_{stem}_cpu.bin"):
            assert result.lines.count(f"Wrote output to file {file}") == 1
            np.testing.assert_allclose(np.fromfile(tmp_path / file, "f4"), expected, atol=2e-3)


@pytest.mark.parametrize(("base", "types"), [("convfp16", "f2 f2 f4"), ("convint8", "i1 i4 i4")])
def test_a_dump_replays_and_spares_its_source(mdriver, tmp_path, base, types):
    line = f"{LINE.replace('conv', base)} -o 1"
    mdriver(line).assert_passed()
    files = ("dump_in.bin", "dump_fwd_out_gpu.bin", "dump_fwd_out_cpu.bin")
    x, y, reference = (np.fromfile(tmp_path / file, kind) for file, kind in zip(files, types.split(), strict=True))
    assert x.size == 576 and abs(y - reference).max() < 4e-3 < abs(y).max()
    mdriver(f"{line} -d dump_in.bin -e dump_wei.bin --seed 9").assert_passed()
    assert (tmp_path / files[1]).read_bytes() == y.tobytes()
    mdriver(f"{line} -e dump_in.bin").assert_refused(2, "-o would replace dump_in.bin", "-e")
    assert (tmp_path / files[0]).read_bytes() == x.tobytes()


def test_awkward_data_fails_no_honest_result(mdriver, tmp_path):
    x = np.repeat(np.float32([1e4, -1e4]), 2 * 9 * 8) + np.random.default_rng(0).random(288, "f4")
    np.tile(x, 2).tofile(tmp_path / "cancels"), np.ones(216, "f4").tofile(tmp_path / "ones")
    np.zeros(600, "f4").tofile(tmp_path / "zeros"), np.full(576, np.nan, "f4").tofile(tmp_path / "nan")
    records = mdriver.assert_every_pass([f"{LINE} -e ones -d {name}" for name in ("cancels", "zeros")], "--solver all")
    assert "only the start of zeros is read" in records[-1]["notes"][0]
    mdriver.assert_every_pass([f"{LINE} -d nan"], "--solver all")


@pytest.mark.gpu
@pytest.mark.thorough
def test_a_share_of_subnormals(mdriver):
    driver, line = mdriver.env(MIOPEN_DRIVER_SUBNORM_PERCENTAGE=30), "convfp16 -n 4 -c 16 -H 9 -W 9 -k 16 -F 2"
    assert "MIOPEN_DRIVER_SUBNORM_PERCENTAGE = 30" in driver(line).assert_passed().lines
    (tensors,) = driver.dumps([line])
    assert all(0.25 < np.mean((abs(tensors[name]) < 2**-14) & (tensors[name] != 0)) < 0.35 for name in ("w", "dy"))
    flushes = (
        "lib/tiles/sum.h",
        "return stored;",
        "return float(stored) * (1.0f * stored * stored >= 0x1p-28f);",
    )
    driver.env(MIOPEN_DRIVER_SUBNORM_PERCENTAGE=100).planted(flushes).assert_every_pass([f"{line} -F 0"], "-- -i 1")


def test_the_cache_is_keyed_on_all_that_affects_the_result(mdriver, tmp_path):
    def accesses(lines):
        return [{note.split()[0] for note in r["notes"] if "cache/" in note} for r in mdriver.assert_all_pass(lines)]

    line = f"{LINE} -m trans -u 2 -C cache -S direct"
    np.ones(576, "f4").tofile(tmp_path / "x")
    changes = ["", "--seed 2", "-I NHWC", "-O NHWC", "-U fp16", "-Y 1", "-d x", "-F 2"]
    lines = [f"{line} {change} {unlike}" for unlike in ("", "--no-hold") for change in changes]  # or they run once
    assert accesses(lines) == [{"Wrote"}] * 8 + [{"Read"}] * 8
    np.full(576, 2, "f4").tofile(tmp_path / "x")
    assert accesses([f"{line} -d x", f"{line} -S implicit_gemm"]) == [{"Wrote"}, {"Read"}]
    assert all(
        path.name.startswith(("conv_fwd_out_1_2_0_1_2x4x9x8_4x6x3x3_", "conv_bwd_dat"))
        for path in tmp_path.glob("cache/*")
    )


def test_damage_to_the_cache_costs_no_verdict(mdriver, tmp_path):
    line = f"{LINE} -C cache"
    mdriver(line).assert_passed()
    assert "Read data from input file cache/" in mdriver(line).assert_passed().out
    (path,) = tmp_path.glob("cache/*")
    whole = path.read_bytes()
    for damaged in (whole[:100], whole[:50] + bytes([whole[50] ^ 1]) + whole[51:]):
        path.write_bytes(damaged)
        assert "Wrote output to file cache/" in mdriver(line).assert_passed().out and path.read_bytes() == whole
