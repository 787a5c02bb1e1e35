"""`--load`, and the reference in a `--dump`. tests/conformance/test_own_data.py takes every op through them."""

import json
import pickle
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from mdriver.base.errors import UsageError
from mdriver.core.tensor import BF16, FP8, FP16, FP32, INT8, INT32, Role, Tensor
from mdriver.harness import arrays
from mdriver.host_ref.lib.boxes import offsets_in
from mdriver.host_ref.lib.reference import Box

QUICK = "--probes none -- -i 1"
NORM = "t5layernormfp16 --input 6x10 -F 1"
CONV = "convfp16 -n 2 -c 4 -H 5 -W 3 -k 4 -y 1 -x 1 -F 1"
X, W = np.arange(-30, 30).reshape(6, 10), np.arange(1, 11)


def safetensors(path, kind, shape, content):
    header = json.dumps({"x": {"dtype": kind, "shape": shape, "data_offsets": [0, len(content)]}}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + content)


@pytest.mark.gpu
def test_every_format_and_type_that_holds_the_values_gives_them(mdriver, tmp_path):
    x = np.clip(X, -8, 8)
    np.savez(tmp_path / "plain.npz", x=x.astype(np.float16), w=W)
    np.savez_compressed(tmp_path / "a, b=c.npz", x=np.asfortranarray(x.astype(">f8")), w=W.reshape(1, 10), y=x)
    np.savez(tmp_path / "unnamed.npz", x.astype(np.int8))
    np.save(tmp_path / "x.npy", x.astype(ml_dtypes.bfloat16))
    np.save(tmp_path / "other.npy", W.astype(np.uint64))
    model = {"a.flag": np.ones(3, bool), "norm.weight": W.astype(ml_dtypes.bfloat16), "z": np.ones(2)}
    save_file(model, tmp_path / "model.safetensors", {"format": "pt"})
    save_file({"x": x.astype(np.float32), "w": W.astype(np.int16)}, tmp_path / "misnamed.bin")
    safetensors(tmp_path / "fp8.safetensors", "F8_E4M3", [6, 10], x.astype(ml_dtypes.float8_e4m3fn).tobytes())
    loads = [
        "plain.npz",
        "'a, b=c.npz'",
        "x=unnamed.npz --load w=plain.npz",
        "x.npy --load w=other.npy",
        "fp8.safetensors --load w=model.safetensors:norm.weight",
        "misnamed.bin",
    ]
    for dump in mdriver.dumps([f"{NORM} --load {load}" for load in loads], QUICK):
        assert (dump["x"] == x).all() and (dump["w"] == W).all()
        exact = x * W / np.sqrt((x * x).mean(1, keepdims=True) + np.float32(1e-5))
        np.testing.assert_allclose(dump["y_reference"], exact, 1e-14)


def test_axes_are_in_logical_order_whatever_the_layout(mdriver, tmp_path):
    np.save(tmp_path / "x.npy", x := np.arange(120).reshape(2, 4, 5, 3))
    layouts = ["", "--in_layout NHWC --fil_layout NHWC --out_layout NHWC", "-Z 1 -L 4"]
    dumps = mdriver.dumps([f"{CONV} {layout} --load x.npy" for layout in layouts], QUICK)
    assert all((dump["x"] == x).all() for dump in dumps)


def test_the_text_says_where_each_input_is_from(mdriver, tmp_path):
    np.savez(tmp_path / "bug.npz", x=X, dy=X, y=X)
    mdriver(f"{NORM} --load bug.npz -i 1 --probes none").assert_passed().assert_lines(
        "Note: --load takes only the inputs of these passes, and so not dy, y.",
        r"Note: fwd reads x from bug\.npz, and generates w\.",
    )


def test_a_record_lists_its_files_in_the_order_of_the_inputs(mdriver, tmp_path):
    """`compare` pairs records by that list."""
    shapes = {"x": (2, 3, 4, 4), "scale": 3, "dy": (2, 3, 4, 4)}
    for name, shape in shapes.items():
        np.save(tmp_path / f"{name}.npy", np.ones(shape, np.float32))
    loads = " ".join(f"--load {name}.npy" for name in shapes)
    record = mdriver.record(f"bnorm -n 2 -c 3 -H 4 -W 4 -m 1 -F 0 -b 1 -i 1 -V 0 {loads}")
    assert list(record["files"]) == [str(tmp_path / f"{name}.npy") for name in shapes]


def test_what_does_not_fit_is_refused_with_what_was_expected(mdriver, tmp_path):
    class Bomb:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    files = {
        "turned": {"x": X.T},
        "flat": {"x": X.ravel()},
        "typo": {"X": X},
        "weight": {"x": X, "weight": W},
        "rounds": {"x": np.float32(X + 0.1)},
        "vast": {"x": X * 1e6},
        "bits": {"x": (X / 7).astype(np.float16).view(np.uint16)},
        "complex": {"x": X + 0j},
        "words": {"x": X.astype(str)},
        "objects": {"x": np.full(X.shape, Bomb())},
        "outputs": {"y": X},
        "empty": {},
        "state": {"w": W, "dw": W},
        "good": {"x": X, "w": W},
    }
    for name, content in files.items():
        np.savez(tmp_path / name, **content)
    good = (tmp_path / "good.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(good[:-30])
    (tmp_path / "flipped.npz").write_bytes(good[:300] + b"\x55" + good[301:])
    (tmp_path / "x.pkl").write_bytes(pickle.dumps(Bomb()))
    (tmp_path / "nothing.npy").touch()
    with zipfile.ZipFile(tmp_path / "x.pt", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(Bomb()))
    safetensors(tmp_path / "short.safetensors", "F32", [6, 10], bytes(100))
    causes = {
        "turned.npz": "x in turned.npz has the shape (10, 6), and x is (6, 10): give its axes in that order",
        "flat.npz": "has the shape (60,), and x is (6, 10)",
        "typo.npz": "has no tensor X; fwd reads x w; did you mean x?",
        "weight.npz": "no tensor weight; fwd reads x w; it may need another flag, or else take single arrays as in x=",
        "rounds.npz": "holds -29.9 in float32, which x would round to -29.90625 in fp16",
        "vast.npz": "holds -3e+07, which x cannot hold in fp16",
        "bits.npz": "if those are its bits, save its values",
        "complex.npz": "holds complex128",
        "words.npz": "holds <U",
        "objects.npz": "unpickles nothing",
        "outputs.npz": "holds no input of this command; fwd reads x w",
        "empty.npz": "holds no input",
        "y=good.npz:x": "y is an output",
        "x=good.npz:xx": "has no array xx, only x, w",
        "cut.npz": "damaged .npz",
        "flipped.npz": "damaged .npz",
        "short.safetensors": "damaged .safetensors",
        "x.pkl": "is a pickle",
        "x.pt": "unpickles nothing",
        "nothing.npy": "is empty",
        "absent.npz": "cannot read absent.npz",
        "/dev/zero": "not a regular file",
        "x=": "needs a file",
        ".": ". has no fwd.npz, as a dump would",
    }
    lines = {f"{NORM} --load {load}": cause for load, cause in causes.items()}
    mdriver.assert_all_refused({**lines, "adam -d 1x10 --load state.npz": "starts with is called old_w"})
    assert not (tmp_path / "unpickled").exists()


def test_values_that_no_kernel_can_take_are_refused_before_a_launch(mdriver, tmp_path):
    cases = {
        "ctc -n 2 -k 6 -l 2": ({"labels": [1, 2, 3, 10]}, "labels holds 10, and a label is from 0 to 9"),
        "ctc -n 2 -k 6 -l 2 -b 3": ({"labels": [1, 2, 3, 4]}, "not the blank, 3"),
        "ctc -n 2 -k 7 -l 2": ({"input_lengths": [7, 5]}, "needs -k 7,5"),
        "multimarginloss -D 3x4": ({"t": [0, 4, 1]}, "t holds 4, and a target is from 0 to 3"),
        "multimarginloss -D 2x4": ({"t": [0, 1.5]}, "holds 1.5, which t cannot hold"),
        "pool --input 1x1x2x4 -y 2 -x 2 -u 2 -v 2 -F 2": ({"mask": [0, 4]}, "mask[0, 0, 0, 1] is 4, which is no cell"),
        "activ -n 1 -c 1 -H 1 -W 2 -m 1 -F 2": ({"x": [0, 0], "y": [0.5, 0.9]}, "0.9, where x = 0 gives 0.5"),
        "activ -n 1 -c 1 -H 1 -W 3 -m 1 -F 2": ({"y": [0, 1, 2]}, "holds 2, which no x gives"),
    }
    for number, (content, _) in enumerate(cases.values()):
        np.savez(tmp_path / f"{number}.npz", **{name: np.float32(values) for name, values in content.items()})
    lines = {f"{line} -V 0 --load {number}.npz": cause for number, (line, (_, cause)) in enumerate(cases.items())}
    mdriver.assert_all_refused(lines)


def test_the_other_inputs_are_made_to_agree_with_those_that_are_given(mdriver, tmp_path):
    x = np.float32(np.random.default_rng(1).normal(3, 2, (4, 2, 5, 5)))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y := np.float32(np.tanh(x - 3)))
    np.savez(tmp_path / "saved.npz", saved_mean=[5, -7], saved_inv=[0.25, 2])
    np.save(tmp_path / "rstd.npy", rstd := np.arange(1, 7))
    sizes = "-n 4 -c 2 -H 5 -W 5"
    bnorm, tanh = f"bnorm {sizes} -m 1 -F 0 -b 1 -s 1", f"activ {sizes} -m 2 -A 1 -B 1 -F 2"
    lines = [f"{bnorm} --load x.npy", f"{bnorm} --load saved.npz", f"{tanh} --load x.npy", f"{tanh} --load y.npy"]
    *norms, of_x, of_y, rms = mdriver.dumps([*lines, "t5layernorm --input 6x10 -F 2 --load rstd.npy"], QUICK)
    assert (norms[0]["x"] == x).all() and norms[1]["saved_inv"].ravel().tolist() == [0.25, 2]
    for dump in norms:
        np.testing.assert_allclose(dump["saved_mean"].ravel(), dump["x"].mean((0, 2, 3)), 1e-5)
        np.testing.assert_allclose(dump["saved_inv"].ravel(), (dump["x"].var((0, 2, 3)) + 1e-3) ** -0.5, 1e-5)
    assert (of_x["x"] == x).all() and (of_y["y"] == y).all()
    for dump in (of_x, of_y):
        np.testing.assert_allclose(dump["y"], np.tanh(dump["x"]), 1e-6)
    np.testing.assert_allclose((np.square(rms["x"]).mean(1) + 1e-5) ** -0.5, rstd, 1e-5)


def test_a_fault_that_needs_their_data_fails_on_it_and_reproduces(mdriver, tmp_path):
    mdriver.write("f.py", "def relu(x, y):\n    y[...] = x.clip(0) + (x == 1234)")
    np.save(tmp_path / "x.npy", np.float32([1, -2, 1234, 4]))
    line, numpy = "activ -n 1 -c 1 -H 1 -W 4 -F 1 --solver f.py:relu", mdriver.without("torch")
    assert numpy.record(line)["status"] == "passed"
    record = numpy.record(f"{line} --load x.npy", 1)
    assert record["checks"][0]["worst"]["index"] == [0, 0, 0, 2] and str(tmp_path / "x.npy") in record["files"]
    assert numpy.again(record["reproduce"]).records[0]["checks"] == record["checks"]


def test_the_dump_of_a_probes_call_has_its_reference_and_fails_again(mdriver, tmp_path):
    mdriver.write("f.py", "import numpy\ndef relu(x):\n    return numpy.fmax(x, 0)")
    line, numpy = "activ -n 1 -c 1 -H 8 -W 8 -F 1 --solver f.py:relu", mdriver.without("torch")
    found = numpy.record(f"{line} --dump d", 1)
    dump = np.load(tmp_path / "d/fwd.npz")
    assert (np.isnan(dump["y_reference"]) == np.isnan(dump["x"])).all() and np.isnan(dump["x"]).sum() == 4
    assert numpy.record(f"{line} --load d --probes none", 1)["checks"][0]["wrong"] == 4
    assert found["further_checks"][0]["wrong"] == 4


def test_a_sampled_check_still_dumps_the_whole_reference(mdriver):
    (dump,) = mdriver.dumps(["gemm -m 300 -n 200 -k 8 --check sampled"], QUICK)
    np.testing.assert_allclose(dump["c_reference"], dump["a"].astype(float) @ dump["b"], 0, 1e-13)


def test_no_output_replaces_what_is_loaded(mdriver, tmp_path):
    mdriver(f"{NORM} --dump d -V 0").assert_passed()
    before = (tmp_path / "d/fwd.npz").read_bytes()
    mdriver(f"{NORM} --load d --dump d --force").assert_refused(2, "is an input")
    assert mdriver(f"{NORM} --load d --json d/fwd.npz --force").code == 2
    assert (tmp_path / "d/fwd.npz").read_bytes() == before


@pytest.mark.gpu
def test_a_long_row_that_is_masked_with_the_least_value_has_a_softmax(mdriver, tmp_path):
    """So has one whose maximum is large and odd, although blocks that share a row use that bit as a flag."""
    np.save(tmp_path / "x.npy", np.float32([[np.finfo(np.float32).min], [2**40 + 2**17]]).repeat(40_000, 1))
    lines = [f"softmax -n 2 -c 40000 -H 1 -W 1 -F 1 --load x.npy --solver {name}" for name in ("team", "solo")]
    for dump in mdriver.dumps(lines, f"--threads 4 {QUICK}"):
        np.testing.assert_allclose(dump["y"], 1 / 40_000, 1e-5)


class _Memory:
    def write(self, name, window, values):
        self.values = values


_SOURCES = [np.float64, np.float32, np.float16, ml_dtypes.bfloat16, np.int64, np.uint8, np.bool_]
_VALUES = st.sampled_from([0, 1, -3, 0.5, 257, 2049, 2**24 + 1, 2**53 + 1, 1e-8, 1e5, np.inf, np.nan])


@settings(max_examples=60)
@given(
    st.lists(_VALUES, min_size=1, max_size=2),
    st.sampled_from(_SOURCES),
    st.sampled_from([FP32, FP16, BF16, FP8, INT8, INT32]),
    st.permutations(range(3)),
)
def test_an_array_is_refused_or_arrives_unchanged(values, source, dtype, order):
    with np.errstate(all="ignore"):
        array = np.resize(np.array(values), (2, 3, 4)).astype(source)
    tensor, memory = Tensor("x", Role.INPUT, dtype, array.shape, order=tuple(order)), _Memory()
    wanted = [int(one) if array.dtype.kind in "biu" else float(one) for one in array.ravel()]
    try:
        arrays.write(memory, tensor, array, "it", exactly=True)
    except UsageError:
        with np.errstate(all="ignore"):
            nearest = np.array(wanted, float).astype(getattr(ml_dtypes, dtype.numpy_name, dtype.numpy_name))
        assert any(float(a) != b and (b == b or dtype.whole) for a, b in zip(nearest, wanted, strict=True))
    else:
        stored = memory.values[offsets_in(tensor, Box.whole(array.shape))].ravel()
        assert all(float(a) == b or (a != a and b != b) for a, b in zip(stored, wanted, strict=True))
