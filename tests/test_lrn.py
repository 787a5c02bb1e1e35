"""lrn: its reference, its kernels on every kind of tiling, and its lines."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config_lines, in_every_type

from mdriver.commands.lib.request import read_request

MS, NUMBER = r"\d+\.\d{6}", r"[\d.e+-]+"
FORMULA, SLIDING = "kernels/lrn/formula.h", "kernels/lrn/sliding.hip"
SMALL = "-n 2 -c 9 -H 13 -W 13"


def as_torch(torch, p, x):
    functional, padding = torch.nn.functional, ((p.window - 1) // 2, p.window // 2)
    if p.cross:  # PyTorch puts an even window on the other side
        return functional.local_response_norm(x.flip(1), p.window, p.alpha, p.beta, p.k).flip(1)
    means = functional.avg_pool2d(functional.pad(x * x, padding * 2), p.window, stride=1)
    return x * (p.k + p.alpha * means) ** -p.beta


@pytest.mark.gpu
def test_it_is_pytorchs_in_float64(mdriver, torch):
    """Backward runs alone. Small windows cut the slabs along both axes."""
    manners = ["-m cross -N 4 -A 0.01 -B 1.25 -K 2", "-m within -N 2", "-m within -N 20", "-m cross -N 41 -K 0"]
    lines = [f"lrn -n 2 -c 19 -H 11 -W 21 {manner} -F {direction}" for manner in manners for direction in (1, 2)]
    dumps = mdriver.patched(("host_ref/lib/reference.py", "1 << 17", "1 << 7")).dumps(lines, "-- -i 1")
    for line, dump in zip(lines, dumps, strict=True):
        (p,), t = read_request(line.split()).problems, {name: torch.tensor(v).double() for name, v in dump.items()}
        exact = as_torch(torch, p, t["x"].requires_grad_())
        if p.backward:
            (exact,) = torch.autograd.grad(exact, t["x"], t["dy"])
        torch.testing.assert_close(t[p.tensors[-1].name], exact, rtol=1e-5, atol=1e-6 * exact.abs().max().item())


@pytest.mark.gpu
@pytest.mark.parametrize("wave", [32, pytest.param(64, marks=pytest.mark.thorough)])
def test_every_kind_of_tiling(mdriver, wave):
    lines = [
        "lrnfp16 -n 3 -c 5 -H 55 -W 55 -F 2",  # staged, in segments
        "lrnbfp16 -n 5 -c 9 -H 13 -W 13 -N 6 -K 0 -F 2",  # staged, in whole planes
        "lrn -n 1 -c 2 -H 70 -W 600 -N 4 -F 2",  # lines that span several waves
        "lrnfp16 -n 2 -c 100 -H 5 -W 5 -m cross -F 2",
        "lrnfp16 -n 3 -c 2 -H 2 -W 3 -N 9 -F 1",  # a window beyond the plane
    ]
    variants = [r["variant"] for r in mdriver.env(MDRIVER_CPU_WAVE=wave).assert_all_pass(lines, "-- -i 1 -~ 2")]
    assert variants[0]["segments"] and variants[0]["run"] < 55 and variants[1]["segments"]
    assert variants[2]["halo"] and not variants[2]["segments"]


_LENGTHS = st.integers(1, 9) | st.integers(1, 70)
_LINES = st.builds(
    "lrn{} -n {} -c {} -H {} -W {} -m {} -N {} {}".format,
    st.sampled_from(["", "fp16", "bfp16"]),
    st.integers(1, 3),
    st.integers(1, 40),
    _LENGTHS,
    _LENGTHS,
    st.integers(0, 1),
    st.integers(1, 9) | st.integers(1, 20),
    st.sampled_from(["", "-A 0", "-A 50 -K 0.01", "-A -0.5", "-B 0", "-B -1", "-B 4 -K 0", "-K 1e20", "-J 1"]),
)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "count", [2, pytest.param(8, marks=pytest.mark.thorough), pytest.param(50, marks=pytest.mark.gpu_only)]
)
def test_random_problems(mdriver, count):
    @settings(max_examples=2)
    @given(st.lists(_LINES, min_size=count, max_size=count, unique=True))
    def check(lines):
        mdriver.assert_every_pass(lines, "-- -i 1 -~ 2")

    check()


@pytest.mark.gpu
@pytest.mark.thorough
@pytest.mark.parametrize("solver", ["direct", "torch"])
def test_the_other_solvers_pass_the_wider_list(mdriver, torch, solver):
    mdriver.assert_every_pass(config_lines("lrn.txt"), f"--solver {solver} -- -i 1")


@pytest.mark.gpu
@pytest.mark.gpu_only
def test_the_wider_list_every_variant_and_more_than_2_to_the_31_elements(mdriver):
    searched = in_every_type("lrn{} -n 8 -c 96 -H 27 -W 27 -& 4", "lrn{} -n 8 -c 96 -H 28 -W 28 -m cross -& 4")
    huge = "lrnbfp16 -n 7400 -c 96 -H 55 -W 55 -N 3 -F 1"
    mdriver.assert_every_pass([*config_lines("lrn.txt"), *searched, huge], "--threads 8 -- -i 1")


FAULTS = {
    "y = x, and a dropped term of dx": (
        [
            (SLIDING, "formula.shrunk(middle[c], formula.s(squares.of[c]))", "middle[c]"),
            (FORMULA, "-2 * gain * beta * x", "0"),
        ],
        [f"{SMALL} -m within", f"{SMALL} -m cross"],
    ),
    "an even window on the wrong side": (
        [(SLIDING, "across<RIGHT, LEFT>", "across<LEFT, RIGHT>")],
        [f"{SMALL} -N 6 -F 2"],
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize("suffix", ["bfp16", *(pytest.param(s, marks=pytest.mark.thorough) for s in ("", "fp16"))])
@pytest.mark.parametrize("fault", FAULTS)
def test_planted_faults_fail_at_the_default_alpha(mdriver, fault, suffix):
    edits, lines = FAULTS[fault]
    mdriver.assert_caught(edits, [f"lrn{suffix} {line}" for line in lines])


def test_the_originals_lines_for_a_logged_command(mdriver):
    logged = "lrnfp16 -A 0.000100 -B 0.750000 -H 5 -K 2.000000 -N 5 -W 5 -c 100 -m 1 -n 2"
    result = mdriver(f"{logged} -F 3 -t 1 -w 1 -M 1").assert_passed()
    for direction in ("Forward", "Backward"):
        result.assert_lines(
            f"Wall-clock Time {direction} LRN Elapsed: {MS} ms",
            f"GPU Kernel Time {direction} LRN Elapsed: {MS} ms",
            rf"{direction} multi-threaded LRN verifies OK on CPU and GPU \(err={NUMBER}\)",
        )
    assert read_request(logged.split()).problems == read_request(f"{logged} -m cross".split()).problems
    assert read_request(["lrn", "-m", "0"]).problems == read_request(["lrn"]).problems


def test_the_lines_of_a_failure(mdriver):
    result = mdriver.patched((FORMULA, "fma(gain, squares, k)", "fma(gain, squares, 1)"))(f"lrn {SMALL} -K 1.001 -F 1")
    assert result.code == 1 and "verifies" not in result.out
    result.assert_lines("Forward single-threaded LRN FAILED: .*", r"  worst element: y\[.*", "  reproduce: .*")


def test_bad_input_is_refused(mdriver):
    causes = {"-m 2": "within", "-N 0": "from 1", "-K -1": "at least 0", "-K 0 -A 0": "above 0", "-A -1": "above 0"}
    mdriver.assert_all_refused({f"lrn {flags}": cause for flags, cause in causes.items()})
