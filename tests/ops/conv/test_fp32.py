"""The strict fp32 solvers: Winograd and its error bound, the few-channel data gradient, and the implicit GEMM."""

import numpy as np
import pytest

from tests.ops.conv import injections as conv_injections
from tests.support import injections

pytestmark = pytest.mark.gpu
WINOGRAD = "--solver winograd -- -i 1"
LAYER = "conv -n 3 -c 20 -H 8 -W 11 -k 33 -p 1 -q 1"
TRANSFORMS = "conv/winograd_transforms.hip"


def statuses(driver, lines):
    return [record["status"] for record in driver.batch(lines, WINOGRAD).records]


@pytest.fixture
def files(tmp_path):
    """Spikes of very different sizes among zeros, whose rounding spreads over their patches; and plain values."""
    random = np.random.default_rng(0)
    spikes = random.normal(size=2**16) * 10.0 ** random.integers(-9, 9, 2**16) * (random.random(2**16) < 0.002)
    spikes.astype("f4").tofile(tmp_path / "spikes")
    random.uniform(-1, 1, 2**16).astype("f4").tofile(tmp_path / "plain")
    np.full(2**16, 3e38, "f4").tofile(tmp_path / "huge")
    np.full(2**16, 1e-12, "f4").tofile(tmp_path / "tiny")


def test_winograd_in_every_layout_with_margin(mdriver):
    lines = [LAYER, f"{LAYER} -I NHWC -f CHWN -O NHWC -m trans --alpha -2 --beta 0.5", f"{LAYER} -p 0 -q 2 -F 2"]
    for record in mdriver.assert_every_pass(lines, f"{WINOGRAD} -~ 1"):
        assert (record["solver_id"], record["algorithm"]) == (1006, 3) and 1 < record["magnification"] < 40
        (check,) = record["checks"]
        assert check["rms_widened"] is None and check["rms"] < check["rms_limit"] / 2
        assert set(record["allowed"]) <= {"winograd"}
    by_its_own_bound = mdriver.injecting(injections.skip_the_strict_bound)
    for record in by_its_own_bound.assert_every_pass(lines, f"{WINOGRAD} --probes none"):
        assert record["checks"][0]["worst"]["ratio"] < 0.5


@pytest.mark.thorough
def test_winograd_on_loaded_subnormal_and_sampled_data(mdriver, files):
    lines = [f"{LAYER} -d spikes -D spikes", f"{LAYER} -e spikes -D spikes -F 6", f"{LAYER} -n 40 --check sampled"]
    records = mdriver.assert_every_pass(lines, WINOGRAD)
    assert all(record["further_checks"][0]["exact"] for record in records[:5])
    rounding = [record for record in records[:5] if record["allowed"]]
    assert rounding and all("exact means nearest to the right integer" in record["notes"][-1] for record in rounding)
    assert all(record["further_checks"][0]["coverage"] == "checksum" for record in records[5:])
    mdriver.env(MIOPEN_DRIVER_SUBNORM_PERCENTAGE=100).assert_every_pass([LAYER], WINOGRAD)
    in_transforms = mdriver.injecting(injections.skip_the_strict_bound)(f"{LAYER} -F 1 -d huge -e tiny -S winograd")
    in_transforms.assert_refused(2, "too large for Winograd")
    mdriver(f"{LAYER} -F 1 -d huge -S winograd").assert_refused(2, "too large to be computed in fp32")


DROPPED_TERM = (
    TRANSFORMS,
    "patches.holds(corner, channel, i, j) ? tensor",
    "patches.holds(corner, channel, i, j) && patches.of(corner, channel, i, j) != 777 ? tensor",
)
TF32 = ("lib/tiles/register_tile.h", "operand<As>(held", "operand<tf32>(held")


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda driver: driver.planted(TF32), id="TF32"),
        pytest.param(lambda driver: driver.planted(DROPPED_TERM), id="a dropped term", marks=pytest.mark.thorough),
        pytest.param(
            lambda driver: driver.injecting(conv_injections.spoil_a_winograd_coefficient),
            id="a wrong coefficient",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_faults_in_winograd_fail_each_elements_bound(mdriver, files, spoil):
    lines = [f"{LAYER} --rms-limit 1", f"{LAYER} -n 40 -F 1 --check sampled", f"{LAYER} -d plain -F 1"]
    assert statuses(spoil(mdriver), lines) == ["failed"] * 5


@pytest.mark.thorough
def test_the_output_says_where_the_pass_on_integers_is_not_exact(mdriver, files):
    line = f"{LAYER} -F 1 -d spikes -i 1 -S winograd"
    assert "elements exactly, on integers" in mdriver(line).assert_passed().out
    cautious = mdriver.setting("mdriver.host_ref.conv.bound._LARGEST_SUM", 6000)
    result = cautious(line).assert_passed()
    assert "the check on integers is not exact" in result.out and "exactly" not in result.out


def test_a_users_solver_cannot_declare_a_magnification(mdriver):
    mdriver.write(
        "borrowed.py",
        """
        from mdriver import Solver
        from mdriver.kernels.conv.winograd import Winograd
        class Borrowed(Solver):
            op = "conv"
            def plan(self, problem, device):
                return Winograd().plan(problem, device)
        """,
    )
    (record,) = mdriver(f"{LAYER} -F 1 -i 1 --solver borrowed.py --json -").records
    assert record["checks"] and record["magnification"] is None


def test_what_the_solvers_refuse(mdriver):
    causes = {
        f"{LAYER} -u 2 --solver winograd": "strides",
        f"{LAYER} -c 8 --solver winograd": "16 channels",
        f"{LAYER} -U bf16 --solver winograd": "without casts",
        f"{LAYER} -y 1 -x 1 -p 0 -q 0 --solver winograd": "no transform",
        f"{LAYER} -n 1 -H 1 -W 1 -k 16 -c 1024 --solver winograd": "RMS limit",
        f"{LAYER} --solver few_channels": "only the data gradient",
    }
    records = mdriver.batch([f"{line} -F 1" for line in causes]).records
    for record, cause in zip(records, causes.values(), strict=True):
        assert record["status"] == "unsupported" and cause in record["message"]


@pytest.mark.thorough
def test_winograd_for_other_filters_with_split_sums_and_waves_of_32(mdriver):
    lines = [f"{LAYER} -n 9 -H 17 -y 7 -x 1 -p 3 -q 0", f"{LAYER} -y 5 -x 5 -p 2 -q 2 -F 6", f"{LAYER} -c 1100 -F 1"]
    records = mdriver.env(MDRIVER_CPU_WAVE=32).assert_every_pass(lines, f"{WINOGRAD} -~ 2")
    assert records[-1]["variant"]["parts"] > 1


def test_few_channels(mdriver):
    lines = [
        "conv -n 2 -c 3 -H 21 -W 18 -k 40 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 2",
        "conv -n 2 -c 3 -H 5 -W 30 -k 40 -y 7 -x 7 -p 9 -q 0 -u 2 -v 2 -F 2 -I NHWC -O CHWN",
        "convbfp16 -n 3 -c 5 -H 4 -W 5 -k 2 -y 2 -x 5 -q 1 -u 3 -m trans -Y 2 -F 1 --beta 1",
    ]
    mdriver.assert_all_pass(lines, "--solver few_channels -- -i 1 -~ 2")


@pytest.mark.thorough
def test_the_implicit_gemm_with_packed_lines_and_with_a_long_filter(mdriver):
    lines = [f"{base} -n 5 -c 20 -H 6 -W 6 -k 36 -y 1 -x 1 -F 3" for base in ("conv", "convfp16 --beta 1")]
    lines += ["conv -n 2 -c 5 -H 3 -W 50 -k 6 -y 2 -x 40 -p 1 -q 7 -v 2"]
    mdriver.assert_every_pass(lines, "--solver implicit_gemm -- -i 1 -~ 2")
