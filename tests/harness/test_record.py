"""The record of a pass."""

import json

import pytest

from tests.support import SAMPLES, SMALL
from tests.support.result import read_records


@pytest.mark.parametrize("verify", ["0", "2"])
def test_without_verification_nothing_claims_to_verify(mdriver, tmp_path, verify):
    assert "erif" not in mdriver(f"{SMALL} -V {verify} --json r.jsonl").assert_passed().out
    (record,) = read_records(tmp_path / "r.jsonl")
    assert (record["status"], record["checks"], len(record["samples_ms"])) == ("unverified", [], 10)


@pytest.mark.gpu
def test_record_fields(mdriver):
    record = mdriver.record("bnormfp16 -W 6 -H 6 -c 3 -n 4 -M 1 -L nhwc -b 1 -s 1 -r 1 -t 1 -i 3 -J 1 --cold --floor")
    assert record["command"] == "bnormfp16 -n 4 -c 3 -H 6 -W 6 -m 1 --layout NHWC -F 0 -b 1 -s 1"
    fixed = {
        "format": 1,
        "op": "bnorm",
        "pass": "bwd",
        "status": "passed",
        "solver": "team",
        "calls": 1,
        "peer_ms": None,
    }
    assert {name: record[name] for name in fixed} == fixed
    assert record["bytes"] == 3 * 432 * 2 + 5 * 3 * 4
    assert [(c["name"], c["rms_limit"], c["coverage"]) for c in record["checks"]] == [
        (name, 2e-3, "full") for name in ("dx", "dscale", "dbias")
    ]
    assert (record["timing"]["cache"], record["timing"]["graph"]) == ("cold", True)
    assert record["timing"]["hold"] == ("none" if record["backend"] == "cpu" else "held")
    assert record["floor_ms"] > 0 and "device copy" in record["floor_source"]
    assert set(record["versions"]) == {"mdriver", "runtime", "compiler"}


def test_records_keep_every_field_of_format_1(mdriver):
    def fields(value, path=""):
        if isinstance(value, list):
            return {field for item in value for field in fields(item, path)}
        if isinstance(value, dict) and path != "/variant":
            return {field for key, item in value.items() for field in fields(item, f"{path}/{key}")} | {path}
        return {path}

    sample = json.loads((SAMPLES / "results-1.jsonl").read_text().splitlines()[0])
    record = mdriver.record(sample["command"])
    assert fields(sample) <= fields(record)
    assert record["command"] == sample["command"]
