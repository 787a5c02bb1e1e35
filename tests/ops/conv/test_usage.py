"""conv's flags and variables, and its output lines."""

import json
import re

import pytest
from hypothesis import given, settings

from mdriver.commands.lib.request import read_request
from tests.ops.conv.problems import SMALL_CONV, random_cases
from tests.support.lines import problem_of
from tests.support.result import MS, NUMBER, assert_each_matches


def assert_the_originals_lines(lines, patterns):
    ours = ("MIOpenDriver", "PRNG", "Timestamp:", "Device:", "Find:", "Solver:", "Check:", "Note:")
    assert_each_matches([line for line in lines if not line.startswith(ours)], patterns)


def timing(direction, stats):
    return [
        rf"MIOpen {direction} Conv\. Algorithm: [15], Solution: 100[12]/\w+",
        rf"GPU Kernel Time {direction} Conv\. Elapsed: {MS} ms \(average\)",
        "stats: name, n, c, ho, wo, y, x, k, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs",
        rf"stats: {stats}, \d+, \d+, {MS}",
    ]


def test_the_originals_lines_in_its_order(mdriver):
    result = mdriver("convfp16 -n 2 -c 4 -H 9 -W 8 -k 6 -y 3 -x 2 -u 2 -g 2 -b 1 -t 1").assert_passed()
    sizes, verifies = "conv3x2u2, 2, 4, 4, 7, 3, 2, 6, 8064", "Verifies OK on CPU reference"
    expected = [
        *timing("Forward", f"fwd-{sizes}, 1296, 672"),
        rf"GPU Kernel Time Forward Conv\. Bias Elapsed: {MS} ms",
        rf"Forward Convolution {verifies} \({NUMBER} < 0.0082\)",
        rf"Forward Convolution Bias {verifies} \({NUMBER}\)",
        *timing("Backward Data", f"bwdd-{sizes}, 816, 1152"),
        *timing("Backward Weights", f"bwdw-{sizes}, 1824, 144"),
        rf"GPU Kernel Time Backward Bias Conv\. Elapsed: {MS} ms",
        rf"Backward Convolution Data {verifies} \({NUMBER} < 0.0082\)",
        rf"Backward Convolution Weights {verifies} \({NUMBER} < 0.0164\)",
        rf"Backward Convolution Bias {verifies} \({NUMBER}\)",
    ]
    assert_the_originals_lines(result.lines, expected)


def test_stats_in_3d_and_of_a_transposed_int8_problem(mdriver):
    lines = (
        mdriver("convint8 -_ 3 -n 2 -c 3 -! 4 -H 5 -W 6 -k 7 -@ 1 -y 2 -x 3 -# 2 -m trans -t 1").assert_passed().lines
    )
    heading, values = (line.removeprefix("stats: ").split(", ") for line in lines if line.startswith("stats:"))
    flops, read, written = 2 * 2 * 3 * 7 * 6 * 120, 720 + 126, 4 * 2 * 7 * 7 * 6 * 8
    expected = f"name=fwd-conv1x2x3u2 n=2 c=3 do=7 ho=6 wo=8 z=1 y=2 x=3 k=7 flopCnt={flops} bytesRead={read}"
    assert " ".join(map("{}={}".format, heading, values)).startswith(f"{expected} bytesWritten={written} GFLOPs=")
    assert lines.count("Int8 Backward Convolution is not supported") == 2


@pytest.mark.gpu
@pytest.mark.parametrize("bit", [1, 2, 4])
def test_upstreams_performance_script_reads_it(mdriver, bit):
    line = f"{SMALL_CONV} --conv_stride_d 0 --dilation_d 0 --forw {bit} -V 0 -i 10 -w 1 -t 1 -G 1"
    result = mdriver.env(MIOPEN_LOG_LEVEL=6)(line).assert_passed()
    assert [text for text in result.lines if "MIOpenDriver" in text] == [f"MIOpenDriver {line}"]
    (wall,) = (text for text in result.lines if "Wall-clock Time" in text)
    wall_ms, auxiliary_ms, workspace_ms = map(float, re.findall(r"\d*\.*\d+", wall))
    assert wall_ms > 0 and auxiliary_ms >= workspace_ms > 0
    (solver,) = re.findall(r"^MIOpen .* Algorithm: \d+, Solution: \d+/(\w+)$", result.out, re.MULTILINE)
    (kernel_ms,) = re.findall(r"^GPU Kernel Time .* Elapsed: (\d+\.\d+) ms", result.out, re.MULTILINE)
    assert solver in ("direct", "implicit_gemm") and float(kernel_ms) > 0 and "PRNG seed" not in result.out


def test_wall_clock_lines(mdriver):
    line = f"{SMALL_CONV} -F 1 -V 0"
    warm_up = rf"Warm-up: Wall-clock Total Time: {MS} ms, Find Algorithm: 1"
    assert re.search(rf"^{warm_up}$", mdriver(f"{line} -w 2 -t 1").out, re.MULTILINE)
    assert re.search(rf"^{warm_up}, Immediate Algorithm: direct\[1001\]$", mdriver(f"{line} -w 2 -t 1 -S 0").out, re.M)
    untimed = mdriver(f"{line} -w 2").assert_passed()
    assert "Info: '--wall 2' is ignored because '--time' is not set" in untimed.lines and "Wall-" not in untimed.out


def test_performance_logs_replace_the_text(mdriver):
    result = mdriver.env(MIOPEN_PERFORMANCE_LOGS=1)(f"{SMALL_CONV} -F 2 -p 1")
    assert result.code == 0 and not re.search("^(MIOpen |GPU Kernel|stats:)|Verifies", result.out, re.MULTILINE)
    objects = [line for line in result.lines if line.startswith("{")]
    find, performance, verification = map(json.loads, objects)
    assert " " not in "".join(objects)
    assert find["direction"] == "backward-data" and find["environment_variables"] == {"MIOPEN_PERFORMANCE_LOGS": "1"}
    fields = performance["performance"]
    assert " ".join(fields).startswith("name algorithm solution direction operation dimensions n c ho wo y x k db_key")
    assert fields["db_key"] == "6-9-6-3x3-4-9-8-2-1x0-1x1-1x1-0-NCHW-FP32-B" and fields["direction"] == "backward"
    assert fields["results"]["flop_count"] == 2 * 2 * 4 * 6 * 9 * 9 * 6 and fields["results"]["average_time_ms"] > 0
    assert verification["verification"].items() >= {"direction": "backward_data", "status": "OK"}.items()


def test_int8_has_no_gradients_and_a_huge_problem_says_what_it_needs(mdriver):
    mdriver("convint8 -F 6").assert_refused(3, "Int8 Backward Convolution is not supported")
    result = mdriver("conv -n 2000000000 -c 2000 -F 1 -S direct --json -").assert_refused(4, "not enough", "needed")
    assert result.records[0]["solver"] == "direct"


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        ("-Z 1 -k 8", "-L 4 is assumed"),
        ("-u 2 -Y 1", "output padding has no effect"),
        ("-z same -p 5", "replaces the given padding by 1x1"),
        ("-z same -l 2", "no effect with dilation"),
        ("-z Same", "did you mean same?"),
        ("-g 0", "counts as -g 1"),
        ("-T fp8 -F 1", "only operands are cast"),
        ("-s 1 -S 0", "no effect in immediate mode"),
        ("-r 1", "-r"),
        ("-C cache -V 0", "no effect without -V 1"),
    ],
)
def test_nothing_is_replaced_in_silence(flags, note):
    (given_note,) = read_request(f"{SMALL_CONV} {flags}".split()).notes
    assert note in given_note


@settings(max_examples=60)
@given(random_cases())
def test_the_canonical_command_gives_the_same_problem(case):
    for problem in read_request(f"{case.line} -M 0 --alpha 0.3".split()).problems:
        assert problem in read_request(problem.command.split()).problems


@pytest.mark.parametrize("permit", ["MIOPEN_TF32_OVERRIDE", "NVIDIA_TF32_OVERRIDE"])
def test_tf32_by_the_environment(mdriver, permit):
    line = f"{SMALL_CONV} -F 1 -S implicit_gemm"
    strict, permitted = (mdriver.env(**{permit: value}).record(line) for value in ("off", "Yes"))
    assert permitted["command"] == f"{strict['command']} -M 0"
    assert strict["checks"][0]["rms"] < 1e-6 and 1e-5 < permitted["checks"][0]["rms"] < 1e-3


def test_flags_that_only_the_runtime_can_see(hip):
    def calls(flags, **variables):
        hip.env(**variables).record(f"{SMALL_CONV} -F 1 -S direct -V 0 -i 5 {flags}")
        made = hip.hip_calls()
        (hip.folder / "calls.log").unlink()
        return made

    def count(name, made):
        return sum(call.startswith(name) for call, _ in made)

    plain = calls("-G 1")
    assert count("hipMemcpy", plain) == 0
    assert count("hipMemset", calls("-N 1")) == count("hipMemset", plain) + 5
    assert count("hipGraphLaunch", calls("-J 1")) == 6
    padded = calls("", MIOPEN_DRIVER_PAD_BUFFERS_2M=1)
    assert [size > 2 << 20 for call, size in padded if call == "hipMalloc"] == [False, True, True]


@pytest.mark.parametrize(
    ("flags", "padding"),
    [
        ("-z same -y 5 -x 4", (2, 1)),
        ("-z same -y 5 -x 5 -u 2 -v 2 -p 7", (2, 1)),
        ("-z valid -p 1 -q 1", (0, 0)),
        ("-z same -p 3 -l 2", (3, 0)),
        ("-z valid -p 1 -m trans", (1, 0)),
    ],
)
def test_pad_modes(flags, padding):
    problem = problem_of(f"conv -H 9 -W 8 -F 1 {flags}")
    assert " -p {} -q {} ".format(*padding) in problem.command


def test_rocmlirs_layouts(mdriver):
    meanings = {
        "-f GNC01 -I NGC01 -O NGC01 -g 2": "NCHW",
        "-f GN01C -I N01GC -O N01GC -g 2": "NHWC",
        "-f gkyxc -I nhwgc -O ngkhw": "NHWC-NHWC-NCHW",
        "-f NGC01 -I GC01N -O 01NGC": "CHWN-NCHW-HWNC",
        "-f N01GC -I 0N1GC -O 10NGC -n 1 -c 4 -k 4 -g 4 -H 3 -y 3 -p 0": "NHWC-CHWN-NHWC",
        "-f NGC01 -I 01NGC -O 01NGC -n 1": "NHWC-NCHW-NHWC",
        "-f G012CN -I N012GC -O NGC012 --spatial_dim 3 --in_d 4": "NDHWC-DHWCN-NCDHW",
    }
    records = mdriver.assert_all_pass([f"{SMALL_CONV} -F 1 -i 1 --probes none {flags}" for flags in meanings])
    assert [record["family"] for record in records] == [f"conv {layouts}" for layouts in meanings.values()]
    assert all(problem_of(record["command"]).family == record["family"] for record in records)
    mdriver(f"{SMALL_CONV} -f NGC01 -g 2").assert_refused(3, "G directly ahead of N")
    mdriver(f"{SMALL_CONV} -O NGC10").assert_refused(3, "--out_layout NGCWH", "together and in order")


@pytest.mark.gpu
@pytest.mark.thorough
@pytest.mark.parametrize("flags", ["", "-c 8 -k 8 -g 8"])
def test_every_pass_has_the_orders_that_only_rocmlir_has(mdriver, flags):
    orders = ["-I 01NGC -f C01GN -O GCN01", "-I GCN01 -f 01CGN -O 01GCN", "-I 01GCN -f 01GNC -O 01NGC"]
    line = "convfp16 -n 2 -c 16 -k 8 -H 6 -W 5 -p 1 -q 1 -b 1 -i 1"
    mdriver.assert_every_pass([f"{line} {flags} {order}" for order in orders])
