"""The solvers on the matrix units: `matrix` everywhere, and `hopper` on its GPU."""

import dataclasses
import io

import numpy as np
import pytest
from conv_cases import CHANNELS_LAST, cases
from hypothesis import given, settings
from hypothesis import strategies as st
from support import HOPPER, ROOT, TARGETS

from mdriver.commands.lib.request import read_request
from mdriver.kernels.conv import FALLBACK
from mdriver.kernels.conv.matrix.hopper import Hopper
from mdriver.kernels.conv.matrix.portable import Portable
from mdriver.kernels.divisor import divisor
from mdriver.runtime.amd.compiler import AmdCompiler
from mdriver.runtime.amd.targets import profile

gpu, gpu_only, thorough = pytest.mark.gpu, pytest.mark.gpu_only, pytest.mark.thorough
LIST = (ROOT / "configs/conv_matrix.txt").read_text().splitlines()
LINES = [line for line in LIST if line.startswith("conv")]
SOLVERS = ["matrix", pytest.param("hopper", marks=gpu_only)]
FOLDER = "kernels/conv/matrix"


@pytest.fixture
def solver(request, mdriver):
    if request.param == "hopper" and "sm_90" not in mdriver("info").out:
        pytest.skip("this is no Hopper GPU")
    return request.param


def taken_by(solver, lines):
    return [line for line in lines if solver == "matrix" or "fp16" in line]


@gpu
@pytest.mark.parametrize("solver", SOLVERS, indirect=True)
def test_every_path(mdriver, solver):
    records = mdriver.assert_every_pass(taken_by(solver, LINES), f"--solver {solver} -- -i 1 -~ 2")
    ran = {(record["variant"]["form"], record["pass"]) for record in records}
    assert ran >= {(form, name) for form in ("channels last", "folded", "planar") for name in ("fwd", "bwd", "wrw")}
    assert ran >= {("channels last, into planes", name) for name in ("fwd", "bwd")}
    assert not records[0]["workspace"] or records[0]["variant"]["parts"] > 1


def test_waves_of_32_and_64_bit_offsets(mdriver):
    wide = ("kernels/conv/launches.py", "_NARROW_COUNT = 2**31", "_NARROW_COUNT = 0")
    lines = [LINES[1], f"{LINES[7]} -F 1", f"{LINES[-3]} -F 4", LINES[-1]]
    mdriver.patched(wide).env(MDRIVER_CPU_WAVE=32).assert_every_pass(lines, "--solver matrix -- -i 1 -~ 1")


@gpu
@pytest.mark.parametrize("solver", SOLVERS, indirect=True)
def test_split_sums_repeat_bit_for_bit_in_every_direction(mdriver, solver):
    short_parts = mdriver.patched((f"{FOLDER}/solver.py", "_LONGEST_PART = 2**16", "_LONGEST_PART = 128"))
    line = f"convfp16 -n 2 -c 72 -H 19 -W 18 -k 72 -u 2 -v 2 {CHANNELS_LAST} --solver {solver} -i 2 -J 1"
    for seed in (2, 3):
        records = short_parts.env(MDRIVER_CPU_SHUFFLE=seed).assert_every_pass([line], f"--dump {seed}")
        assert all(record["variant"]["parts"] > 1 for record in records)
    first, second = (sorted(mdriver.folder.glob(f"{seed}/*/*.npz")) for seed in (2, 3))
    for one, other, name in zip(first, second, ("dx", "y", "dw"), strict=True):
        assert np.load(one)[name].tobytes() == np.load(other)[name].tobytes()


@gpu
@gpu_only
@pytest.mark.parametrize("solver", SOLVERS, indirect=True)
def test_over_two_to_the_31_elements(mdriver, solver):
    layer = f"convfp16 -n 129 -c 64 -H 512 -W 512 -k 8 -y 1 -x 2 -u 2 -v 2 --check sampled --solver {solver} -i 1"
    records = mdriver.assert_all_pass([f"{layer} -F 1 -I NHWC", f"{layer} -F 2"])
    assert all(record["bytes"] > 2**32 for record in records)


EVERY_VARIANT = """
    import sys
    from mdriver.cli import main
    from mdriver.kernels.conv.matrix import solver

    ranked = solver._ranked
    def only(*given):
        tilings = {tiling.tile: tiling for tiling in reversed(ranked(*given))}
        return [tilings[sorted(tilings)[number % len(tilings)]]]

    solver._ranked, number = only, int(sys.argv.pop(1))
    main()
"""


@gpu
@pytest.mark.parametrize(
    ("solver", "wave", "count", "flags"),
    [
        pytest.param("matrix", 64, 5, "-F 4", marks=thorough),
        pytest.param("matrix", 32, 5, "-F 2", marks=thorough),
        *(
            pytest.param(name, 32, 14, f"-F {bit}", marks=gpu_only)
            for name in ("matrix", "hopper")
            for bit in (1, 2, 4)
        ),
    ],
    indirect=["solver"],
)
def test_every_tile(mdriver, solver, wave, count, flags):
    line = f"convfp16 -n 3 -c 136 -H 12 -W 15 -k 200 -y 2 -x 1 -u 2 {CHANNELS_LAST} {flags} --solver {solver} -i 1"
    driver = mdriver.env(MDRIVER_CPU_WAVE=wave)
    results = (driver.python(EVERY_VARIANT, str(n), *line.split(), "--in-process", "--json", "-") for n in range(count))
    records = [result.records[0] for result in results]
    assert {record["status"] for record in records} == {"passed"}
    assert len({record["variant"]["tile"] for record in records}) >= min(count, 9)


@gpu
@gpu_only
@pytest.mark.parametrize("solver", SOLVERS, indirect=True)
@pytest.mark.parametrize("base", ["convfp16", "convbfp16"])
def test_random_problems_with_many_channels(mdriver, solver, base):
    @settings(max_examples=2)
    @given(st.lists(st.tuples(cases([base]), st.sampled_from([2, 8, 24])), min_size=8, max_size=8, unique=True))
    def check(drawn):
        lines = [dataclasses.replace(case, c=by * case.c, k=by * case.k, bias=False).line for case, by in drawn]
        mdriver.assert_every_pass(lines, f"--solver {solver} --threads 2 -- -i 1")

    check()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("kernels/tiles/portable.h", "                barrier();\n", ""),
        (f"{FOLDER}/product.h", "STRADDLING ? number < (", "STRADDLING ? number + CHUNK < ("),
    ],
    ids=["a missing barrier", "a lost chunk of terms"],
)
def test_planted_faults(mdriver, file, old, new):
    record = mdriver.patched((file, old, new)).record(f"{LINES[0]} -F 1 -S matrix -i 1", code=1)
    assert record["checks"][0]["wrong"]


def test_what_they_refuse(mdriver):
    causes = {
        "conv -S matrix": "-M 0 permits TF32",
        "convfp16 -U fp8 -S matrix": "no cast types",
        "convfp16 -c 8 -k 8 -g 8 -S matrix": "groups of one channel",
        "convfp16 -u 9 -l 2 -S matrix": "dilated filter's stride",
        "convfp16 -S hopper": "needs an NVIDIA Hopper GPU",
    }
    records = mdriver.batch(list(causes), "-- -F 1").records
    for record, cause in zip(records, causes.values(), strict=True):
        assert record["status"] == "unsupported" and cause in record["message"]


def test_find_leaves_out_what_memory_has_no_room_for(mdriver):
    line = "convfp16 -n 2 -c 64 -H 9 -W 9 -k 64 -F 1 -V 0 -i 1"
    tight = mdriver.patched(("harness/run.py", "return room, min(", "return 1000, min("))
    names = ({solution["name"] for solution in driver.record(line)["solutions"]} for driver in (mdriver, tight))
    assert next(names) - next(names) >= {"matrix"}


def test_find_times_a_shortlist_and_remembers_its_winner(mdriver):
    line = f"convfp16 -n 1 -c 8 -H 3 -W 3 -k 8 -y 1 -x 1 {CHANNELS_LAST} -O NCHW -F 1 -i 1"  # only y is packed
    alone = mdriver.env(MIOPEN_DEBUG_FIND_ONLY_SOLVER="matrix")
    last_wins = alone.patched(
        (
            "harness/choice.py",
            "key=lambda plan: time_ms(plan, RACE_SAMPLES)",
            "key=lambda plan: -self.candidates.index(plan)",
        )
    )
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


@pytest.mark.parametrize("arch", TARGETS)
def test_amd_code_holds_matrix_instructions_and_no_spills(arch):
    # Not at the top, as a run on an NVIDIA GPU needs neither.
    from elftools.elf.elffile import ELFFile

    from mdriver.runtime.amd import code_object

    def compiled(solver, flags):
        (problem,) = read_request(f"{flags} -n 128 -c 256 -H 28 -W 28 -k 256 {CHANNELS_LAST}".split()).problems
        kernel = solver.plan(problem, profile(arch, 64)).launches[0].kernel
        image = AmdCompiler(arch).compile(kernel)
        facts = code_object.describe(image).kernel(kernel.name)
        assert (facts.vector_spills, facts.scalar_spills, facts.scratch_bytes) == (0, 0, 0)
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
    pytest.importorskip("cuda.bindings.nvrtc")
    from mdriver.runtime.cuda import NvrtcCompiler

    for problem in read_request(f"{LINES[1]} -F 6".split()).problems:
        for launch in kind().plan(problem, dataclasses.replace(HOPPER, arch=arch)).launches:
            assert launch.kernel.name.encode() in NvrtcCompiler(arch).compile(launch.kernel)


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_division_by_a_factor_is_exact(value, dividend):
    found = divisor(value)
    for number in (dividend, 2**31 - 1, max(0, dividend // value * value - 1)):
        assert ((number * found.factor >> 32) + number) % 2**32 >> found.shift == number // value
