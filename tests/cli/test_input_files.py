"""Files of data: NumPy's arrays are read as such, and other formats refused by name."""

import gzip
import pickle

import ml_dtypes
import numpy as np
import pytest

CONV = "-n 2 -c 4 -H 3 -W 5 -k 4 -F 1 -i 1 --probes none --solver direct"
X = (np.arange(120, dtype=np.float32) - 60).reshape(2, 4, 3, 5)


def test_an_array_is_in_logical_order_whatever_its_type_and_the_layout(mdriver, tmp_path):
    saved = {
        f"conv {CONV} -d": X,
        f"conv {CONV} -I NHWC -d": np.asfortranarray(X).astype(">f8"),
        f"convfp16 {CONV} -Z 1 -L 4 -d": X.astype(np.int16),
        f"convbfp16 {CONV} -d": X.astype(ml_dtypes.bfloat16),
        f"conv {CONV} -I CHWN -d": X.transpose(1, 2, 3, 0).ravel(),  # flat, so in memory order
        "pool --input 2x4x3x5,200x40x8x1 -F 1 -i 1 --probes none -j": X,
        "reduce -D 2,4,3,5 -R 0 --probes none -d": X,
    }
    for number, array in enumerate(saved.values()):
        with (tmp_path / f"{number}.bin").open("wb") as file:  # its content decides, and not its name
            np.save(file, array)
    for tensors in mdriver.dumps([f"{line} {number}.bin" for number, line in enumerate(saved)]):
        assert np.array_equal(tensors["x"], X)


def test_what_cannot_be_read_is_named(mdriver, tmp_path):
    np.savez(tmp_path / "x.npz", x=X), np.savetxt(tmp_path / "x.txt", X.ravel())
    arrays = {"nhwc": X.transpose(0, 2, 3, 1), "complex": X + 1j, "bits": X.astype(np.uint16), "large": X * 2000}
    for name, array in {**arrays, "objects": X.astype(object), "halves": X / 2}.items():
        np.save(tmp_path / name, array)
    contents = {
        "cut.npy": (tmp_path / "large.npy").read_bytes()[:-9],
        "fits.txt": b"0.5\n" * X.size,
        "zip.bin": (tmp_path / "x.npz").read_bytes(),
        "pickle.bin": pickle.dumps(X),
        "gzip.bin": gzip.compress(np.random.default_rng(0).bytes(999)),
        "tensors.bin": (64).to_bytes(8, "little") + b'{"x":{}}'.ljust(64) + X.tobytes(),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    causes = {
        "conv x.npz": "zip archive",
        "conv zip.bin": "zip archive",
        "conv fits.txt": "fits.txt is text",
        "conv x.txt": "x.txt is text",
        "conv pickle.bin": "a pickle",
        "conv gzip.bin": "is compressed",
        "conv tensors.bin": "safetensors",
        "conv nhwc.npy": "the shape (2, 3, 5, 4), and x is (2, 4, 3, 5)",
        "conv complex.npy": "holds complex64",
        "conv objects.npy": "holds objects",
        "conv cut.npy": "damaged .npy",
        "convbfp16 bits.npy": "values or the bits of bf16",
        "convfp16 large.npy": "-120000, which x cannot hold in fp16",
        "convint8 halves.npy": "-29.5, which x cannot hold in int8",
    }
    mdriver.assert_all_refused({f" {CONV} -d ".join(case.split()): cause for case, cause in causes.items()})


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"1 2 3 4 " * 32])
def test_raw_data_of_the_very_size_may_begin_with_anything(mdriver, tmp_path, start):
    (tmp_path / "x.bin").write_bytes(start + X.tobytes()[len(start) :])
    assert mdriver.record(f"conv {CONV} -d x.bin")["status"] == "passed"
