"""The solvers on the matrix units: `matrix` everywhere, and `hopper` on its GPU."""

import dataclasses
import io

import ml_dtypes
import numpy as np
import pytest
from hypothesis import strategies as st

from mdriver.kernels.conv import FALLBACK
from mdriver.kernels.conv.matrix.hopper import Hopper
from mdriver.kernels.conv.matrix.portable import Portable
from mdriver.runtime.amd.targets import profile
from tests.ops.conv import injections as conv_injections
from tests.ops.conv.problems import CHANNELS_LAST, random_cases
from tests.support import injections
from tests.support.devices import AMD_TARGETS, HOPPER, amd_code_without_spills, assert_nvrtc_compiles
from tests.support.examples import check_examples
from tests.support.lines import config_lines, distinct, problem_of, problems_of
from tests.support.tiers import thorough

LINES = config_lines("conv_matrix.txt")
ONE_OF_EACH_FORM = [LINES[number] for number in (0, 6, 7, 9, 11, 14)]
SOLVERS = ["matrix", pytest.param("hopper", marks=pytest.mark.gpu_only)]


@pytest.fixture
def solver(request, mdriver):
    if request.param == "hopper" and "sm_90" not in mdriver("info").out:
        pytest.skip("this is no Hopper GPU")
    return request.param


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("solver", "lines"),
    [
        ("matrix", ONE_OF_EACH_FORM),
        thorough("matrix", LINES),
        pytest.param("hopper", LINES, marks=pytest.mark.gpu_only),
    ],
    indirect=["solver"],
)
def test_every_path(mdriver, solver, lines):
    records = mdriver.assert_every_pass(lines, f"--solver {solver} -- -i 1 -~ 2")
    ran = {(record["variant"]["form"], record["pass"]) for record in records}
    assert ran >= {(form, name) for form in ("channels last", "folded", "planar") for name in ("fwd", "bwd", "wrw")}
    assert ran >= {("channels last, into planes", name) for name in ("fwd", "bwd")}
    assert not records[0]["workspace"] or records[0]["variant"]["parts"] > 1


@pytest.mark.gpu
@pytest.mark.parametrize("solver", [thorough("matrix"), SOLVERS[1]], indirect=True)
def test_the_data_gradient_of_patches_reads_dy_in_place(mdriver, solver):
    line = f"convfp16 -n 3 -c 3 -H 40 -W 20 -k 8 -y 10 -x 10 -u 10 -v 10 -F 2 --solver {solver} -i 1"
    record = mdriver.injecting(conv_injections.take_the_matrix_variant, "from planes").record(line)
    assert (record["status"], record["variant"]["form"]) == ("passed", "folded, from planes")


@pytest.mark.gpu
@pytest.mark.parametrize("solver", [thorough("matrix"), SOLVERS[1]], indirect=True)
@pytest.mark.parametrize("base", ["convfp8", "convbfp8"])
def test_every_8_bit_float_is_widened_exactly(mdriver, solver, base):
    """Each is the only term of two sums, times 1 and times 2. Merged groups make the NaN need mending."""
    dtype = {"convfp8": ml_dtypes.float8_e4m3fnuz, "convbfp8": ml_dtypes.float8_e5m2fnuz}[base]
    x = np.stack([np.arange(256), np.zeros(256), np.zeros(256), np.zeros(256)]).astype("u1").view(dtype)
    x.tofile(mdriver.folder / "x")
    np.array([[1, 1], [2, 1], [1, 1], [1, 1]], dtype).tofile(mdriver.folder / "w")
    layer = "-n 1 -c 4 -k 4 -g 2 -H 16 -W 16 -y 1 -x 1 -F 1"
    mdriver.record(f"{base} {layer} -d x -e w --solver {solver} -V 0 -i 1 --dump dumps")
    y, largest = np.load(mdriver.folder / "dumps/fwd.npz")["y"], float(ml_dtypes.finfo(dtype).max)
    wanted = np.clip(np.outer([1, 2, 0, 0], x[0].astype("f8")), -largest, largest)
    wanted[2:] = 0
    np.testing.assert_array_equal(y.reshape(4, 256), wanted)


@pytest.mark.thorough
def test_a_tile_that_is_narrower_than_four_chunks(mdriver):
    narrow = mdriver.injecting(injections.take_the_tile, "128x32")
    narrow.assert_all_pass(["convint8 -n 1 -c 16 -H 4 -W 16 -k 16 -y 1 -x 1 -F 1 -i 1 --solver matrix"])


@pytest.mark.thorough
def test_dw_takes_the_same_pixels_of_several_images_in_a_row(mdriver):
    """In periods of 3 steps, with splits that end within a stretch. The last has images left over."""
    lines = [f"convfp16 -n {n} -c 32 -H 4 -W 6 -k 8 -p 1 -q 1 {CHANNELS_LAST} -F 4" for n in (32, 96, 33)]
    short_splits = mdriver.setting("mdriver.kernels.conv.matrix.solver.LONGEST_SPLIT", 5 * 64)
    short_splits.assert_all_pass(lines, "--solver matrix -- -i 1")


def test_waves_of_32_and_64_bit_offsets(mdriver):
    wide = mdriver.setting("mdriver.kernels.conv.geometry._NARROW_COUNT", 0)
    lines = [LINES[1], f"{LINES[7]} -F 1", f"{LINES[11]} -F 4", LINES[13]]
    wide.env(MDRIVER_CPU_WAVE=32).assert_every_pass(lines, "--solver matrix -- -i 1 -~ 1")


@pytest.mark.gpu
@pytest.mark.parametrize("solver", SOLVERS, indirect=True)
@pytest.mark.thorough
def test_split_sums_repeat_bit_for_bit_in_every_direction(mdriver, solver):
    short_splits = mdriver.setting("mdriver.kernels.conv.matrix.solver.LONGEST_SPLIT", 128)
    line = f"convfp16 -n 2 -c 72 -H 19 -W 18 -k 72 -u 2 -v 2 {CHANNELS_LAST} --solver {solver} -i 2 -J 1"
    for seed in (2, 3):
        records = short_splits.env(MDRIVER_CPU_SHUFFLE=seed).assert_every_pass([line], f"--dump {seed}")
        assert all(record["variant"]["parts"] > 1 for record in records)
    first, second = (sorted(mdriver.folder.glob(f"{seed}/*/*.npz")) for seed in (2, 3))
    for one, other, name in zip(first, second, ("dx", "y", "dw"), strict=True):
        assert np.load(one)[name].tobytes() == np.load(other)[name].tobytes()


@pytest.mark.gpu
@pytest.mark.gpu_only
@pytest.mark.parametrize("solver", SOLVERS, indirect=True)
def test_over_two_to_the_31_elements(mdriver, solver):
    layer = f"convfp16 -n 129 -c 64 -H 512 -W 512 -k 8 -y 1 -x 2 -u 2 -v 2 --check sampled --solver {solver} -i 1"
    records = mdriver.assert_all_pass([f"{layer} -F 1 -I NHWC", f"{layer} -F 2"])
    assert all(record["bytes"] > 2**32 for record in records)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("solver", "wave", "count", "flags"),
    [
        thorough("matrix", 64, 8, "-F 4"),
        thorough("matrix", 32, 7, "-F 2"),
        *(
            pytest.param(name, 32, 14, f"-F {bit}", marks=pytest.mark.gpu_only)
            for name in ("matrix", "hopper")
            for bit in (1, 2, 4)
        ),
    ],
    indirect=["solver"],
)
def test_every_tile(mdriver, solver, wave, count, flags):
    line = f"convfp16 -n 3 -c 136 -H 12 -W 15 -k 200 -y 2 -x 1 -u 2 {CHANNELS_LAST} {flags} --solver {solver} -i 1"
    driver = mdriver.env(MDRIVER_CPU_WAVE=wave)
    records = [driver.injecting(conv_injections.take_the_matrix_tile, n).record(line) for n in range(count)]
    assert {record["status"] for record in records} == {"passed"}
    assert len({record["variant"]["tile"] for record in records}) >= min(count, 9)


@pytest.mark.gpu
@pytest.mark.gpu_only
@pytest.mark.parametrize("solver", SOLVERS, indirect=True)
@pytest.mark.parametrize("base", ["convfp16", "convbfp16", "conv", "convint8", "convfp8"])
def test_random_problems_with_many_channels(mdriver, solver, base):
    def check(drawn):
        lines = [dataclasses.replace(case, c=by * case.c, k=by * case.k, bias=False).line for case, by in drawn]
        mdriver.assert_every_pass(distinct(lines), f"--solver {solver} --threads 2 -- -i 1 -M 0")

    check_examples(check, st.tuples(random_cases([base]), st.sampled_from([2, 8, 24])), count=15)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("lib/tiles/register_loop.h", "if (STAGES == 1) barrier();", ""),
        ("conv/matrix/product.h", "STRADDLING ? number < (", "STRADDLING ? number + CHUNK < ("),
    ],
    ids=["a missing barrier", "a lost chunk of terms"],
)
def test_planted_faults(mdriver, file, old, new):
    record = mdriver.planted((file, old, new)).record(f"{LINES[0]} -F 1 -S matrix -i 1", code=1)
    assert record["checks"][0]["wrong"]


def test_what_they_refuse(mdriver):
    causes = {
        "conv -S matrix": "on AMD's CDNA or where -M 0 permits TF32",
        "conv -M 0 -U fp8 -S matrix": "no cast types for fp32",
        "convfp16 -U bf16 -S matrix": "mix fp16 with bf16",
        "convfp16 -c 8 -k 8 -g 8 -S matrix": "groups of one channel",
        "convfp16 -u 9 -l 2 -S matrix": "dilated filter's stride",
        "convfp16 -S hopper": "needs an NVIDIA Hopper GPU",
    }
    records = mdriver.batch(list(causes), "-- -F 1").records
    for record, cause in zip(records, causes.values(), strict=True):
        assert record["status"] == "unsupported" and cause in record["message"]


def test_find_leaves_out_what_memory_has_no_room_for(mdriver):
    line = "convfp16 -n 2 -c 64 -H 9 -W 9 -k 64 -F 1 -V 0 -i 1"
    tight = mdriver.injecting(conv_injections.leave_room_for, 1000)
    names = ({solution["name"] for solution in driver.record(line)["solutions"]} for driver in (mdriver, tight))
    assert next(names) - next(names) >= {"matrix"}


def test_find_times_a_shortlist_and_remembers_its_winner(mdriver):
    line = f"convfp16 -n 1 -c 8 -H 3 -W 3 -k 8 -y 1 -x 1 {CHANNELS_LAST} -O NCHW -F 1 -i 1"  # only y is packed
    alone = mdriver.env(MIOPEN_DEBUG_FIND_ONLY_SOLVER="matrix")
    last_wins = alone.injecting(injections.handicap_in_races, injections.all_but_the_last)
    usual, found, later = alone.record(line), last_wins.record(f"{line} -S -1"), alone.record(f"{line} -S 0")
    assert usual["variant"] != found["variant"] == later["variant"] and not later["tuned"]
    assert later["solutions"][0]["time_source"] == "database"
    assert alone.record(f"{line} -S 0 --beta 1")["variant"] == found["variant"]


def test_a_workspace_limit_takes_another_variant_of_the_shortlist(mdriver):
    line = f"convfp16 -n 1 -c 512 -H 1 -W 9 -k 8 -y 1 -x 1 {CHANNELS_LAST} -F 1 -i 1 --threads 2"
    alone = mdriver.env(MIOPEN_DEBUG_FIND_ONLY_SOLVER="matrix")
    usual, limited = alone.record(line), alone.env(MIOPEN_DRIVER_CONV_WORKSPACE_SIZE_ADJUST=1).record(line)
    assert usual["workspace"] > limited["workspace"] == 0


# The upper half of each instruction's first word, as AMD's assembler encodes it: for fp16, bf16, TF32 and int8.
OPCODES = {
    "gfx90a": (0xD3CD, 0xD3E7, 0xD3C5, 0xD3D5),
    "gfx942": (0xD3CD, 0xD3E1, 0xD3BE, 0xD3D7),
    "gfx950": (0xD3D4, 0xD3B5, 0xD3C5, 0xD3B6),
    "gfx1100": (0xCC40, 0xCC41, 0xCC41, 0xCC44),
    "gfx1201": (0xCC40, 0xCC41, 0xCC41, 0xCC44),
}


@pytest.mark.parametrize("arch", [AMD_TARGETS[0], *map(thorough, AMD_TARGETS[1:])])
def test_amd_code_holds_matrix_instructions_and_no_spills(arch):
    from elftools.elf.elffile import ELFFile  # not at the top, as a run on an NVIDIA GPU does without it

    def compiled(solver, flags):
        problem = problem_of(f"{flags} -n 128 -c 256 -H 28 -W 28 -k 256 {CHANNELS_LAST}")
        kernel = solver.plan(problem, profile(arch, 64)).launches[0].kernel
        image = amd_code_without_spills(kernel, arch)
        return np.frombuffer(ELFFile(io.BytesIO(image)).get_section_by_name(".text").data(), "<u4") >> 16

    kinds = "convfp16 -F 1", "convbfp16 -F 2 -u 2", "conv -M 0 -F 4", "convint8 -F 1"
    for flags, opcode in zip(kinds, OPCODES[arch], strict=True):
        assert np.sum(compiled(Portable(), flags) == opcode) >= 8
    assert not np.isin(compiled(FALLBACK, kinds[0]), OPCODES[arch]).any()


def test_older_amd_targets_get_other_solvers(hip):
    old = hip.env(STANDIN_ARCH="gfx1030")
    old("convfp16 -F 1 -S matrix").assert_refused(3, "no matrix instructions for gfx1030")


@pytest.mark.parametrize(("kind", "arch"), [(Hopper, "sm_90"), (Portable, "sm_90"), (Portable, "sm_80")])
def test_they_compile_with_nvrtc(kind, arch):
    plans = [
        kind().plan(problem, dataclasses.replace(HOPPER, arch=arch)) for problem in problems_of(f"{LINES[1]} -F 6")
    ]
    assert_nvrtc_compiles([launch.kernel for plan in plans for launch in plan.launches], arch)
