"""An op adds its own files and edits no shared one."""

import numpy as np
import pytest

from tests.project.toy import install
from tests.support.lines import LOGGED
from tests.support.result import MS, read_records


@pytest.fixture
def toy(mdriver):
    return mdriver.with_worker.injecting(install)


@pytest.mark.gpu
def test_it_runs_verifies_and_writes_its_file(toy, tmp_path):
    toy("toy -n 999 -t 1 -o raw --json r.jsonl --dump d").assert_passed().assert_lines(
        f"GPU Kernel Time Forward Toy Elapsed: {MS} ms", "Forward Toy Verifies", "Backward Toy Verifies"
    )
    limits = [{check["name"]: check["rms_limit"] for check in r["checks"]} for r in read_records(tmp_path / "r.jsonl")]
    assert limits == [{"y": 1e-6, "z": 3e-3}, {"dx": 1e-6}]
    forward = np.load(tmp_path / "d/fwd.npz")
    np.testing.assert_array_equal(np.fromfile(tmp_path / "raw/dump_shifted.bin", "f4"), forward["x"] + 1)


@pytest.mark.gpu
def test_a_pass_alone_gets_its_input_from_its_producer(toy):
    (backward,) = toy.dumps(["toy -n 999 -F 2"])
    assert backward.keys() == {"x", "y", "dy", "dx", "dx_reference"}, "the producer's z is thrown away"
    np.testing.assert_array_equal(backward["y"], backward["x"] ** 2)


def test_it_replays_from_a_log_with_its_repair_and_without_what_is_not_harmless(toy, tmp_path):
    flags = ["-n 400 -F 1", "-n 400", "-n 400 -F 1 -o raw", "-n 400 -F 1 -u 1"]
    repaired, cut, writing, undeclared = toy.batch([f"{LOGGED} toy {one}" for one in flags]).records
    assert (repaired["command"], repaired["status"]) == ("toy -n 100 -s 1 -F 1", "passed")
    assert repaired["repairs"] == ["the length is logged in bytes"]
    for record, cause in ((cut, "it lacks -F"), (writing, "-o may load code"), (undeclared, "-u may load code")):
        assert record["status"] == "invalid" and cause in record["message"]
    assert not list(tmp_path.iterdir())


def test_typed_it_takes_the_undeclared_flag_and_help_lists_it(toy):
    toy("toy -u 1 -F 1").assert_passed()
    assert " toy" in toy("--help").assert_passed().out


def test_pytorch_has_no_module_for_it(toy):
    toy("toy --solver torch").assert_refused(3, "cannot run toy through PyTorch")
