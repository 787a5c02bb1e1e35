"""The original's text, and the record."""

import json
import os
import pty
import re
import statistics

import pytest
from support import SAMPLES, SMALL, read_records

MS, FIGURE = r"\d+\.\d{6}", r"[\d.e+-]+"


def assert_lines(lines, patterns):
    assert len(lines) == len(patterns), lines
    for line, pattern in zip(lines, patterns, strict=True):
        assert re.fullmatch(pattern, line), (line, pattern)


@pytest.mark.gpu
def test_main_job(mdriver):
    result = mdriver("bnorm -n 32 -c 64 -F 1 -V 1").assert_passed()
    expected = [
        "MIOpenDriver bnorm -n 32 -c 64 -F 1 -V 1",
        "PRNG seed: 12345678",
        r"Device: (cpu, .*not a GPU's|(cuda|hip), .*kernels by mdriver, solver team)",
        rf"Forward batch norm verification passed on output \({FIGURE}\)",
        r"Forward Batch Norm Verifies on CPU and GPU\.",
    ]
    assert_lines(result.lines, expected)


@pytest.mark.gpu
def test_training_lines_agree_with_the_record(mdriver, tmp_path):
    result = mdriver(f"{SMALL} -F 1 -r 1 -s 1 -t 1 -w 1 -i 5 --json r.jsonl").assert_passed()
    (record,) = read_records(tmp_path / "r.jsonl")
    samples, size = record["samples_ms"], (4 * 3 * 36 + 2 * 3) * 4
    mean = statistics.fmean(samples[1:])
    statistic_names = ("running mean", "running variance", "saved mean", "saved inverse variance")
    expected = [
        r"Timestamp: \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC; Host Name: .+; Operating System: Linux .+; "
        r"ROCm: \d+\.\d+\.\d+; MIOpen Driver: [\d.]+; CPU Vendor: \w+; CPU Model: \d+ x .+; "
        r"RAM Size: \d+ GB; GPU Model: \d+ x .+; "
        r"AMDGPU Driver: .+",
        "Device: .*",
        rf"Wall-clock Time Forward GPU Batch Norm Elapsed: {record['wall_ms']:f} ms, for 4 iterations\.",
        f"GPU Kernel Min Time Forward Batch Normalization Elapsed: {min(samples):f} ms",
        rf"GPU Kernel Avg Time Forward Batch Normalization Elapsed: {mean:f} ms, for 4 iterations\.",
        f"stats: bnormf, 0, {size}, {size}, 0, {3 * size / min(samples) / 1e6:f}, {min(samples):f}",
        *(rf"Forward train batch norm verification passed on {name} \({FIGURE}\)" for name in statistic_names),
        rf"Forward batch norm verification passed on output \({FIGURE}\)",
        r"Forward Batch Norm Verifies on CPU and GPU\.",
    ]
    assert_lines(result.lines[2:], expected)
    assert len(samples) == 5 and record["time_ms"] == statistics.median(samples)


def test_backward_lines_have_no_forward_block_and_one_stats_line(mdriver):
    result = mdriver(f"{SMALL} -F 0 -b 1 -t 1 -w 1").assert_passed()
    expected = [
        f"stats: bnormb, 0, 1752, 1752, 0, {MS}, {MS}",
        f"Wall-clock Time Backward GPU Batch Norm Elapsed: {MS} ms",
        f"GPU Kernel Min Time Backwards Batch Normalization Elapsed: {MS} ms",
        f"GPU Kernel Avg Time Backward Batch Normalization Elapsed: {MS} ms",
        *(
            rf"Backwards prop batch norm verification passed on {name} \({FIGURE}\)"
            for name in ("dx", "dscale", "dbias")
        ),
        r"Backwards Prop Batch Norm Verifies on CPU and GPU\.",
    ]
    assert_lines(result.lines[4:], expected)


def test_inference_stats_count_every_axis_and_every_parameter(mdriver):
    result = mdriver("bnormfp16 -n 2 -c 3 -D 4 -H 5 -W 6 -m 0 -F 2 -r 1 -t 01 -i 1 -V 0").assert_passed()
    assert_lines(result.lines[4:], ["GPU Kernel Min Time Forward .*", f"stats: bnormf, 0, 2880, 2880, 0, {MS}, {MS}"])
    *_, rate, fastest = result.lines[-1].split(", ")
    assert float(rate) == pytest.approx(2 * 2880 / float(fastest) / 1e6, rel=0.01)


def test_wall_clock_works_without_kernel_times(mdriver):
    timed = [line for line in mdriver(f"{SMALL} -w 1 -i 1").assert_passed().lines if "Elapsed: " in line]
    assert_lines(timed, [rf"Wall-clock Time Forward GPU Batch Norm Elapsed: {MS} ms, for 1 iterations\."])


def test_forward_wins_over_backward_with_the_originals_warning(mdriver):
    result = mdriver(f"{SMALL} -F 1 -b 1").assert_passed()
    assert result.lines[1:3] == ["Warning: Deactivate forward to run backward on Batch Norm.", "Running forward only."]
    assert result.lines[-1].startswith("Forward Batch Norm Verifies")


@pytest.mark.parametrize(
    ("flags", "noted"),
    [("-A 2", ["-A"]), ("-B 1 -P 0", ["-B", "-P"]), ("-A 1 -B 0.0", []), ("-F 2 -s 1", ["-s"]), ("-b 1 -r 1", ["-r"])],
)
def test_flags_without_effect_are_noted(mdriver, flags, noted):
    lines = mdriver(f"{SMALL} {flags}").assert_passed().lines
    assert [line.split()[1] for line in lines if line.startswith("Note: ")] == noted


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


def test_long_work_shows_progress_on_a_terminal(mdriver):
    slow = mdriver.patched(
        (
            "harness/verification/verifier.py",
            "        with np.errstate",
            "        __import__('time').sleep(3)\n        with np.errstate",
        )
    )
    reader, terminal = pty.openpty()
    result = slow.env(TERM="xterm")(SMALL, stderr=terminal)
    os.set_blocking(reader, False)
    assert b"verifying" in os.read(reader, 1 << 16)
    assert result.code == 0 and "verifying" not in result.out
    os.close(reader)
    os.close(terminal)
