"""Data files and scalar flags at the ends of fp32's range: the right value, or a refusal that names the cause."""

import numpy as np
import pytest

from tests.verdict.suite import own

SHAPE = "-n 1 -c 15 -H 1 -W 1"
POOL = "pool --input 1x1x4x4 -y 4 -x 4 -m avg -F 1 -j"
CONV = "conv -n 1 -c 16 -H 1 -W 1 -k 1 -y 1 -x 1 -F 1 --solver direct"
LOWEST = float(np.finfo("f4").min)
FILES = {
    "with_zero": [1e30] * 11 + [0] * 5,
    "cancelling": [3e38] * 8 + [-3e38] * 8,
    "with_infinity": [-3e38] * 15 + [np.inf],
    "small": [1e-30] * 16,
    "large": [1e30] * 16,
    "ones": [1] * 16,
    "leaning": [2**0.25] * 2048 + [2**-0.25] * 2048,
    "absorbed": [1] + [0.99 * 2**-24] * 4095,  # every addition to the first loses its whole term
}


@pytest.fixture(autouse=True)
def files(mdriver):
    for name, values in FILES.items():
        np.array(values, "f4").tofile(mdriver.folder / name)


def test_what_fp32_cannot_compute_is_refused(mdriver):
    mdriver.assert_all_refused(
        {
            "reduce -D 12 -R 0 -O 1 -d with_zero": "the loaded x, a partial product can be too large",
            "reduce -D 12 -R 0 -O 1 -d large": "the loaded x, y overflows",
            "reduce -D 16 -R 0 -O 7 -d small": "the loaded x, the squares can be too small",
            "reduce -D 16 -R 0 -O 0 -d with_infinity": "the loaded x, a sum's terms can be too large",
            f"{POOL} cancelling": "the loaded x, a sum's terms can be too large",
            f"{CONV} -d cancelling -e ones": "the loaded x and w, a sum's terms can be too large",
            f"lrn {SHAPE} -m cross -A 3e38 -K 3e38 -F 1": "-K 3e+38, K + alpha * mean(x^2) can be too large",
        }
    )


def test_extreme_flags_give_the_value(mdriver):
    lines = [f"tensorop {SHAPE} -o {o} -v {LOWEST}" for o in (0, 1)]
    fill, scale, lrn = mdriver.dumps([*lines, f"lrn {SHAPE} -m cross -A 0 -B 1 -K 1e-20 -F 2"], "--probes none")
    assert (fill["a"] == LOWEST).all()
    np.testing.assert_allclose(scale["a"], LOWEST * scale["old_a"].astype(float), rtol=1e-7)
    np.testing.assert_allclose(lrn["dx"], 1e20 * lrn["dy"], rtol=1e-5)


def test_roundings_of_loaded_data_may_all_lean_one_way(mdriver):
    in_order = "y[...] = np.cumsum(run.stored('x'), dtype='f4')[-1]"
    lines = ["reduce -D 4096 -R 0 -O 1 -d leaning", own(mdriver, "reduce -D 4096 -R 0 -d absorbed", stores=in_order)]
    product, total = (tensors["y"].item() for tensors in mdriver.dumps(lines, "--probes none"))
    assert total == 1 and product == pytest.approx(np.array(FILES["leaning"], "f4").prod(dtype="f8"), rel=1e-4)


def test_a_wrong_result_is_not_excused(mdriver):
    mistakes = {
        f"tensorop {SHAPE} -o 0 -v {LOWEST}": "y[0, 0] = -np.inf",
        f"tensoropfp16 {SHAPE} -o 0 -v -65504": "y[0, 0] = -np.inf",
        f"tensorop {SHAPE} -o 2 -B {LOWEST}": "y[0, 0] = np.nan",
        f"tensoropfp16 {SHAPE} -o 1 -v 1e20": "y[...] = np.inf",
        "reduce -D 16 -R 0 -O 1 -d with_zero": "y[...] = 1",
        "reduce -D 4096 -R 0 -d absorbed": "y *= 1.001",
        "reducefp64 -D 16 -R 0 -d vast": "y[...] = np.nan",
    }
    np.full(16, 1e200).tofile(mdriver.folder / "vast")
    lines = [own(mdriver, line, stores=wrong, name=f"own{n}.py") for n, (line, wrong) in enumerate(mistakes.items())]
    assert [record["status"] for record in mdriver.batch(lines, "--probes none").records] == ["failed"] * len(lines)


_COMPUTABLE = [
    *(f"tensorop{suffix} {SHAPE} -o 0 -v {{}}" for suffix in ("fp16", "bfp16")),
    f"tensorop {SHAPE} -o 2 -A {{0}} -B {{0}} -G {{0}}",
    *(f"activ {SHAPE} -m {flags} {{}}" for flags in ("2 -B", "8 -A", "9 -A", "10 -A")),
    f"softmax {SHAPE} -F 1 -A {{}}",
    f"softmax {SHAPE} -a 2 -B {{}}",
    "reduce -D 7,40 -R 1 -A {0} -B {0}",
    "gemm -m 9 -n 10 -k 33 -A {0} -B {0}",
]
_OTHERS = [
    f"tensorop {SHAPE} -o 3 -A {{0}} -B {{0}}",
    *(f"activ {SHAPE} -m {mode} -A {{0}} -B {{0}} -G -1" for mode in (2, 6)),
    *(f"lrn {SHAPE} -m cross {flags}" for flags in ("-B {0}", "-A {1} -K {1}", "-A {1} -K 0")),
    f"{CONV} --alpha {{0}} --beta {{0}}",
    "bnorm -n 4 -c 3 -H 3 -W 3 -m 1 -F 0 -b 1 -f 2 -y {0}",
]


@pytest.mark.thorough
def test_no_extreme_flag_fails_our_kernels(mdriver):
    def lines(forms):
        return [form.format(value, abs(value)) for form in forms for value in (LOWEST, -1e30, -1e9, 1e-30, 1e-44)]

    mdriver.assert_every_pass(lines(_COMPUTABLE), "-- -i 1")
    for record in mdriver.batch(lines(_OTHERS), "-- -i 1").records:
        refused = record["status"] == "invalid" and record["message"].startswith("with -")
        assert record["status"] == "passed" or refused, (record["command"], record["message"])
