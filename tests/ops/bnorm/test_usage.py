"""bnorm's flags, and the original's lines for it."""

import json
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.base.errors import MdriverError
from mdriver.commands.lib.request import read_request
from tests.support import ROOT, SMALL
from tests.support.result import MS, NUMBER, assert_each_matches, read_records


@pytest.mark.gpu
def test_main_job(mdriver):
    result = mdriver("bnorm -n 32 -c 64 -F 1 -V 1").assert_passed()
    expected = [
        "MIOpenDriver bnorm -n 32 -c 64 -F 1 -V 1",
        "PRNG seed: 12345678",
        r"Device: (cpu, .*not a GPU's|(cuda|hip), .*kernels by mdriver, solver team)",
        r"Check: \d+ calls; probes repeat \(same bits\), poison, fresh-inputs \(sampled\), .*; no allowance needed",
        rf"Forward batch norm verification passed on output \({NUMBER}\)",
        r"Forward Batch Norm Verifies on CPU and GPU\.",
    ]
    assert_each_matches(result.lines, expected)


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
        "Check: .*",
        *(rf"Forward train batch norm verification passed on {name} \({NUMBER}\)" for name in statistic_names),
        rf"Forward batch norm verification passed on output \({NUMBER}\)",
        r"Forward Batch Norm Verifies on CPU and GPU\.",
    ]
    assert_each_matches(result.lines[2:], expected)
    assert len(samples) == 5 and record["time_ms"] == statistics.median(samples)


def test_backward_lines_have_no_forward_block_and_one_stats_line(mdriver):
    result = mdriver(f"{SMALL} -F 0 -b 1 -t 1 -w 1").assert_passed()
    expected = [
        f"stats: bnormb, 0, 1752, 1752, 0, {MS}, {MS}",
        f"Wall-clock Time Backward GPU Batch Norm Elapsed: {MS} ms",
        f"GPU Kernel Min Time Backwards Batch Normalization Elapsed: {MS} ms",
        f"GPU Kernel Avg Time Backward Batch Normalization Elapsed: {MS} ms",
        "Check: .*",
        *(
            rf"Backwards prop batch norm verification passed on {name} \({NUMBER}\)"
            for name in ("dx", "dscale", "dbias")
        ),
        r"Backwards Prop Batch Norm Verifies on CPU and GPU\.",
    ]
    assert_each_matches(result.lines[4:], expected)


def test_inference_stats_count_every_axis_and_every_parameter(mdriver):
    result = mdriver("bnormfp16 -n 2 -c 3 -D 4 -H 5 -W 6 -m 0 -F 2 -r 1 -t 01 -i 1 -V 0").assert_passed()
    assert_each_matches(
        result.lines[4:], ["GPU Kernel Min Time Forward .*", f"stats: bnormf, 0, 2880, 2880, 0, {MS}, {MS}"]
    )
    *_, rate, fastest = result.lines[-1].split(", ")
    assert float(rate) == pytest.approx(2 * 2880 / float(fastest) / 1e6, rel=0.01)


def test_wall_clock_works_without_kernel_times(mdriver):
    timed = [line for line in mdriver(f"{SMALL} -w 1 -i 1").assert_passed().lines if "Elapsed: " in line]
    assert_each_matches(timed, [rf"Wall-clock Time Forward GPU Batch Norm Elapsed: {MS} ms, for 1 iterations\."])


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


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", "-F 1 -b 1 -L nchw -A 3 -i 7 -t 1 -J 1 -~ 2 -& 1 --cold"),
        ("-F 2 -r 1", "-F 2 -r 1 -s 1"),
        ("-F 2", "-F 2 -I 1"),
        ("-f 3", "-f 3 -x 0.000000 -y 6 -z 1"),
        ("-f 8 -x 0.1", "-f 8 -x 0.100000 -y 2"),
    ],
)
def test_equal_problems_have_equal_commands(one, other):
    assert len({read_request(["bnorm", *flags.split()]).problems[0].command for flags in (one, other)}) == 1


def test_defaults_are_the_originals():
    defaults = "-F 0 -b 0 -n 32 -c 3 -H 32 -W 32 -D 0 -A 1 -B 0 -i 10 -V 1 -t 0 -P 1 -m 0 -s 0 -r 0 -w 0 -f 0 -x 1 -y 1"
    defaults += " -z 0 -& 0 -I 0 -Q 0 -~ 0 -J 0"
    for more in ([], ["-f", "6"]):
        assert read_request(["bnorm", *defaults.split(), *more]) == read_request(["bnorm", *more])


ORIGINAL_FLAGS = json.loads((ROOT / "tests/ops/bnorm/original.json").read_text())["flags"]


@pytest.mark.parametrize("flag", ["-h", "--help", "-?"])
def test_op_help_lists_every_flag_as_the_original_does(mdriver, flag):
    result = mdriver(f"bnorm -n 2 {flag}").assert_passed()
    assert result.lines[1:3] == ["MIOpen Driver Input Flags: ", ""]
    flags = sorted((flag[:2] for flag in ORIGINAL_FLAGS), key=lambda flag: flag[1])
    assert [line[:37] for line in result.lines[3 : 3 + len(flags)]] == [
        f"      --{a:<19}-{b}        " for a, b in flags
    ]
    assert "--backend" in result.out


def test_any_words_give_a_message_or_a_problem_that_its_command_gives_again():
    values = st.sampled_from(["0", "1", "1", "2", "7", "10", "-1", "0.3", "1e-7", "16777217", "NHWC", "ndhwc", "", "x"])
    pairs, accepted = st.tuples(st.sampled_from([f"-{short}" for _, short, _ in ORIGINAL_FLAGS]), values), []

    @settings(max_examples=400)
    @given(st.lists(st.one_of(pairs, pairs, pairs, st.tuples(st.text(max_size=4))), max_size=5))
    def check(groups):
        try:
            problems = read_request(["bnormfp16", *(word for group in groups for word in group)]).problems
        except MdriverError as error:
            assert error.status == "invalid" and str(error)
        else:
            assert read_request(problems[0].command.split()).problems == problems
            accepted.append(groups)

    check()
    assert len(accepted) >= 30


def test_a_line_from_an_old_log_keeps_its_statistics(mdriver):
    lines = {"--forw 0 -b 1 -r 1": "-F 0 -b 1 -s 1", "--forw 2 -b 0 -s 1": "-F 2 -r 1", "-b 1 -r 1 -s 0": "-F 0 -b 1"}
    records = mdriver.assert_all_pass([f"{SMALL} {flags} --probes none" for flags in lines])
    assert [record["command"].partition("NCHW ")[2] for record in records] == list(lines.values())
