"""Mistakes in one step of an op's formula, which the mutation suite cannot make."""

import pytest

from tests.verdict.suite import own

CLAMP = "y.clip(-65504, 65504, out=y)"
THROUGH_FP16 = "run.inputs[{0!r}] = run.inputs[{0!r}].astype('f2').astype(float)"
ROWS = "run.stored('x').reshape(len(y), -1)"
LAYERNORM = "layernormfp16 --input 8x300 -o 1 -m 1 -F 2"
FUSION = "-J 4 -n 1 -c 2 -H 5 -W 5 -k 8 -y 3 -x 3"
CASES = {
    "squares in fp16": (
        "range",
        "reducefp16 -D 5,300 -R 1 -O 7",
        {"stores": f"y.flat = ({ROWS} ** 2).astype(float).sum(1) ** 0.5"},
    ),
    "a clamped product": ("range", "reducefp16 -D 5,12 -R 1 -O 1", {"stores": CLAMP}),
    "factors through fp16": ("range", "reducebfp16 -D 5,12 -R 1 -O 1", {"reads": THROUGH_FP16.format("x")}),
    "a clamped log-softmax": ("range", "softmaxfp16 -n 3 -c 40 -H 1 -W 1 -a 2 -F 1", {"stores": CLAMP}),
    "a clamped db": ("range", LAYERNORM, {"stores": "run.results['db'] = run.results['db'].clip(-65504, 65504)"}),
    "a maximum from the lowest float": ("range", "reduce -D 5,12 -R 1 -O 3", {"stores": "y[y < -3.4e38] = -3.4e38"}),
    "a minimum from the highest half": ("range", "reducefp16 -D 5,12 -R 1 -O 2", {"stores": CLAMP}),
    "a window from the lowest half": ("range", "poolfp16 --input 1x2x6x6 -m max -F 1", {"stores": CLAMP}),
    "a bias through fp16": ("range", f"CBAInferbfp16 {FUSION}", {"reads": THROUGH_FP16.format("b")}),
    "a sign tested in fp16": (
        "fine",
        "activ -n 1 -c 1 -H 9 -W 9 -m 3 -F 1",
        {"stores": "y[y.astype('f2') == 0] = 0"},
    ),
    "a cached mask": (
        "fresh-inputs",
        "dropout -d 300 -p 0.3 -F 2",
        {"reads": "run.inputs['mask'] = run.kept.setdefault('mask', run.stored('mask').copy())"},
    ),
    "dw alone truncated": (
        "precision",
        f"{LAYERNORM} --input 64x300",
        {"stores": "m, e = np.frexp(run.results['dw']); run.results['dw'] = np.ldexp(np.trunc(m * 2048), e - 11)"},
    ),
    "a product that stops at zero": (
        "non-finite",
        "reduce -D 5,40 -R 1 -O 1",
        {"stores": f"y[({ROWS} == 0).any(1)] = 0"},
    ),
    "lrn that skips zeros": (
        "non-finite",
        "lrn -n 1 -c 1 -H 9 -W 9 -N 5 -F 1",
        {"stores": "y[run.stored('x').reshape(y.shape) == 0] = 0"},
    ),
    "dw that skips zeros": (
        "non-finite",
        LAYERNORM,
        {"stores": "run.results['dw'][~run.stored('dy').reshape(8, -1)[[0, 3, 5, 7]].any(0)] = 0"},
    ),
}


@pytest.mark.parametrize(("probe", "line", "mistake"), CASES.values(), ids=CASES)
def test_it_passes_the_first_check_and_fails_its_probe(mdriver, probe, line, mistake):
    record = mdriver.record(f"{own(mdriver, line, **mistake)} --probes {probe}", code=1)
    assert record["probes"][probe]["status"] == "failed"


def test_the_last_term_of_a_long_variance_shows_under_every_allowance(mdriver):
    squares = "((run.inputs['x'] - run.inputs['x'].mean()) ** 2)"
    stores = f"run.results['saved_inv'][:] = ({squares}[:-1].sum() / y.size + 1e-3) ** -0.5"
    line = own(mdriver, "bnorm -n 31 -c 1 -H 57 -W 57 -m 1 -F 1 -s 1", stores=stores)
    assert mdriver.record(f"{line} --allow all --probes terms", code=1)["probes"]["terms"]["status"] == "failed"
