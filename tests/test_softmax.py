"""softmax: its reference, its kernels on every kind of row, and its lines."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config_lines, in_every_type

from mdriver.commands.lib.request import read_request

QUICKLY = "--threads 5 -- -i 1"
MS = r"\d+\.\d{6}"
FORWARD, BACKWARD, BLEND = (f"kernels/softmax/{name}" for name in ("forward.hip", "backward.hip", "blend.h"))
SUFFIXES = ["bfp16", *(pytest.param(suffix, marks=pytest.mark.thorough) for suffix in ("", "fp16"))]


def rows(count, length):
    return f"-n {count} -c {length} -H 1 -W 1"


@pytest.mark.gpu
def test_it_is_pytorchs_in_float64(mdriver, torch):
    """Backward runs alone, and many calls are timed. Small windows cut the rows."""
    manners = ["-a 0 -m 0 -L NHWC", "-a 1 -m 1", "-a 2 -m 1 -L NHWC -A -0.5 -B 2"]
    lines = [f"softmax -n 8 -c 9 -H 3 -W 4 {manner} -F {direction}" for manner in manners for direction in (1, 2)]
    dumps = mdriver.patched(("host_ref/lib/reference.py", "1 << 17", "1 << 6")).dumps(lines, "-- -i 3")
    for line, dump in zip(lines, dumps, strict=True):
        (p,) = read_request(line.split()).problems
        t = {name: torch.tensor(array).double().flatten(1, 1 if p.over_channels else 3) for name, array in dump.items()}
        function = torch.log_softmax if p.logarithmic else torch.softmax
        if p.backward:
            x = (t["y"] if p.logarithmic else t["y"].log()).clone().requires_grad_()
            torch.testing.assert_close(function(x, 1), t["y"], rtol=1e-5, atol=1e-6)  # so y is a softmax
            (result,) = torch.autograd.grad(function(x, 1), x, t["dy"])
        else:
            result = function(t["x"], 1)
            assert (t["x"].max() > 89) == (t["x"].amax(1).min() < -104) == ("-a 0" not in line)
        exact = p.alpha * result + (p.beta * t[f"old_{p.output}"] if p.beta else 0)
        torch.testing.assert_close(t[p.output], exact, rtol=2e-5, atol=1e-6 * exact.abs().max().item())


@pytest.mark.gpu
@pytest.mark.parametrize("wave", [32, pytest.param(64, marks=pytest.mark.thorough)])
def test_every_kind_of_tiling(mdriver, wave):
    lines = [
        f"softmaxfp16 {rows(300, 10)} -F 1",  # staged
        f"softmaxbfp16 {rows(50, 259)} -B 1 -F 2",  # loose elements, and several rows in a wave
        f"softmaxfp16 {rows(9, 50257)} -F 1",  # the same in a team
        f"softmax {rows(3, 70001)} -F 1 --solver solo",
        "softmaxfp16 -n 3 -c 150 -H 6 -W 12 -a 2 -F 1",  # packs across rows
        "softmax -n 2 -c 3000 -H 2 -W 6 -F 1",  # the same in a team
        "softmaxfp16 -n 2 -c 9000 -H 2 -W 4 -F 2 --solver solo",
    ]
    variants = [r["variant"] for r in mdriver.env(MDRIVER_CPU_WAVE=wave).assert_all_pass(lines, f"{QUICKLY} -~ 2")]
    assert variants[0]["staged"] and all(v["loose"] for v in variants[1:4]) and all(v["vec"] > 1 for v in variants[4:])
    assert [(v["team"] > 1) + (not v["waits"]) for v in variants] == [0, 0, 1, 2, 0, 1, 2]


_LINES = st.builds(
    "softmax{} -n {} -c {} {} -a {} -m {} {}".format,
    st.sampled_from(["", "fp16", "bfp16"]),
    st.integers(1, 9),
    st.integers(1, 40) | st.integers(1, 1500),
    st.builds("-H {} -W {}".format, st.integers(1, 6), st.integers(1, 8)),
    st.integers(0, 2),
    st.integers(0, 1),
    st.sampled_from(["", "-L NHWC", "-A 0.001 -B -3", "-A 0 -B 1", "-A -300 -L NHWC", "--solver solo", "-J 1"]),
)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "count", [2, pytest.param(8, marks=pytest.mark.thorough), pytest.param(50, marks=pytest.mark.gpu_only)]
)
def test_random_problems(mdriver, count):
    @settings(max_examples=2)
    @given(st.lists(_LINES, min_size=count, max_size=count, unique=True))
    def check(lines):
        mdriver.assert_every_pass(lines, f"{QUICKLY} -~ 2")

    check()


@pytest.mark.gpu
@pytest.mark.thorough
def test_pytorch_passes_the_wider_list(mdriver, torch):
    mdriver.assert_every_pass(config_lines("softmax.txt"), "--solver torch -- -i 1")


@pytest.mark.gpu
@pytest.mark.gpu_only
def test_the_wider_list_every_variant_and_a_row_beyond_the_chip(mdriver):
    searched = in_every_type(f"softmax{{}} {rows(300, 50257)} -& 4", "softmax{} -n 8 -c 1000 -H 16 -W 16 -& 4")
    huge = [f"softmax {rows(2, 30_000_001)}", f"softmaxbfp16 {rows(42800, 50257)} -a 2 -F 2"]
    mdriver.assert_every_pass([*config_lines("softmax.txt"), *searched, *huge], "--threads 8 -- -i 1")


FAULTS = {
    "no maximum, a dropped term of dx, and an ignored beta": (
        [
            ("kernels/rows/merges.h", "return {math::max(a.of[0], b.of[0])};", "return {0};"),
            (BACKWARD, "y_at(at) * (dy_at(at) - sum)", "y_at(at) * dy_at(at)"),
            (BLEND, "math::fma(beta,", "math::fma(0,"),
        ],
        [f"{rows(1, 1000)} -F 1", f"{rows(4, 30000)} -F 2", f"{rows(4, 3072)} -a 0 -B 0.25 -F 1"],
    ),
    "the loose elements left out of a long sum": (
        [("kernels/rows/rows.h", "if (place.has(pack)) parts", "if (place.has(pack) && pack < HELD) parts")],
        [f"{rows(4, 50257)} -F 1", f"{rows(4, 50257)} -F 2"],
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("fault", FAULTS)
def test_planted_faults_fail(mdriver, fault, suffix):
    edits, lines = FAULTS[fault]
    mdriver.assert_caught(edits, [f"softmax{suffix} {line}" for line in lines])


def test_the_originals_lines(mdriver):
    mdriver(f"softmaxfp16 {rows(300, 10)} -t 1 -w 1").assert_passed().assert_lines(
        *(
            pattern
            for title in ("Forward Softmax", "Backward Softmax")
            for pattern in (
                f"Wall-clock Time {title} Elapsed: {MS} ms, First Call Overhead: {MS} ms",
                f"GPU Kernel Time {title} Elapsed: {MS} ms",
                rf"{title} Verifies on CPU and GPU \(err={MS}\)",
            )
        )
    )


def test_a_logged_line_of_backward_alone(mdriver):
    result = mdriver("softmaxfp16 -n 128 -c 1 -H 1 -W 1500 -F 2 -a 2 -m 0 -A 1.000000 -B 0.000000 -t 1 -w 1 -i 1")
    result.assert_passed().assert_lines(f"Wall-clock Time Backward Softmax Elapsed: {MS} ms", "Backward .* Verifies.*")
    assert "Forward" not in result.out


def test_the_lines_of_a_failure(mdriver):
    result = mdriver.patched((BLEND, ": scaled(at);", ": 0;"))("softmaxbfp16 -n 8 -m 0 -F 2")
    assert result.code == 1 and "Verifies" not in result.out
    result.assert_lines(
        "Backward Softmax FAILED: .*", r"  worst element: dx\[.*", "  reproduce: mdriver softmaxbfp16 .*"
    )


def test_bad_input_is_refused(mdriver):
    causes = {"-a 3": "from 0 to 2", "-m 2": "0 or 1", "-L NCWH": "NCHW, NHWC", "-c 0": "at least 1", "-F 4": "0 to 3"}
    mdriver.assert_all_refused({f"softmax {flags}": cause for flags, cause in causes.items()})
