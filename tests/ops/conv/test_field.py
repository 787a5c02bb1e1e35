"""Convolutions as users report them, and MIOpen's own performance lists."""

import re

import pytest

from mdriver.commands.lib.request import read_request
from tests.ops.conv.problems import CHANNELS_LAST
from tests.support import SHARED
from tests.support.lines import problem_of
from tests.support.tiers import thorough

MODELS = SHARED / "cases/models"
THREE_D = "--conv_stride_d 1 --dilation_d 1 -l 1 -j 1 --spatial_dim 3 -m conv"
TINY = "conv -n 1 -c 1 -H 3 -W 3 -k 2 -y 2 -x 2 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1 -b 1"
ONE_BY_SEVEN = (
    "convfp16 -x 7 -y 1 -W 28 -H 28 -c 32 -n 8 -k 64 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -g 1 -F 1 -w 1 -t 1 -i 6 -V 1"
)
# Each with a pattern that its output must hold.
LINES = [
    (ONE_BY_SEVEN, "Wall-clock Time Forward Conv"),
    (TINY, "Forward Convolution Bias Verifies OK"),
    (f"{TINY} {CHANNELS_LAST}", "Forward Convolution Bias Verifies OK"),
]
SLOW_ON_CPU = [
    (
        "conv -x 20 -y 5 -W 700 -H 161 -c 1 -n 4 -k 32 -p 0 -q 0 -u 2 -v 2 -l 1 -j 1 -g 1 -F 0 -V 1 -m trans -s 0 -S 0 "
        "-w 2 -t 1 -i 1 -F 1 -w 1",
        r"(?s)\A(?!.*(Backward|Warm-up)).*Wall-clock Time Forward",
    ),
    (
        "convbfp16 -n 1 -c 16 --in_d 21 -H 80 -W 80 -k 1024 --fil_d 1 -y 2 -x 2 --pad_d 0 -p 0 -q 0 -u 2 -v 2 "
        f"{THREE_D} -g 1 -F 2 -t 1",
        "n, c, do, ho, wo, z, y, x, k, .*\nstats: bwdd-conv1x2x2u1, 1, 16, 21, 40, 40, 1, 2, 2, 1024, ",
    ),
    (
        f"convfp16 -n 8 -c 64 -H 128 -W 128 -k 64 -y 3 -x 3 -p 1 -q 1 {CHANNELS_LAST} -m conv -g 1 -F 1 -t 1 -S 0",
        r"(?s)solutions available: [46]\n- id: (\d+) [^\n]*name: (\w+)\n.*Solution: \1/\2\n",
    ),
    (
        f"convbfp16 -n 4 -c 896 -H 59 -W 91 -k 896 -y 3 -x 3 -p 1 -q 1 {CHANNELS_LAST} -m conv -g 16 -F 1 -t 1",
        f", 896, {2 * 4 * 896 * 896 * 9 * 59 * 91 // 16}, ",
    ),
]
LARGE = [
    (
        "convfp16 -n 4097 -c 2 -H 512 -W 512 -k 2 -y 8 -x 8 -p 0 -q 0 -u 8 -v 8 -l 1 -j 1 -m conv -g 1 -F 1 -t 1",
        f"Check: fwd: full, all {4097 * 2 * 64 * 64} elements",
    ),
    (
        "conv -V 0 -i 1 --forw 0 --out_channels 256 --fil_w 1 --fil_h 1 --in_h 256 --in_channels 256 --in_w 256 "
        "--batchsize 128 --pad_mode default --mode conv --fil_d 1 --in_d 1 --spatial_dim 2 --trans_output_pad_d 0",
        "(?s)(.*\nSolver: ){3}",
    ),
    (
        "convint8 -n 1 -c 64 --in_d 128 -H 128 -W 128 -k 32 --fil_d 3 -y 3 -x 3 --pad_d 1 -p 1 -q 1 "
        f"{THREE_D} -g 1 -F 1 -t 1 -S 0",
        r"Verifies OK on CPU reference \(0 < ",
    ),
    (
        "convbfp16 -n 1 -c 512 --in_d 65 -H 72 -W 128 -k 512 --fil_d 5 -y 5 -x 5 --pad_d 0 -p 2 -q 2 "
        f"{THREE_D} -g 512 -F 1 -t 1",
        "(?s)stats: fwd-conv5x5x5u1, 1, 512, 61, 72, 128, .*Verifies OK",
    ),
    ("bnorm -n 1 -c 64 -D 128 -H 128 -W 128 -m 1 --forw 1 -b 0 -r 1", "Forward Batch Norm Verifies"),
]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        *LINES,
        *(thorough(*slow) for slow in SLOW_ON_CPU),
        *(pytest.param(*large, marks=pytest.mark.gpu_only) for large in LARGE),
    ],
    ids=lambda text: text[:40],
)
def test_lines_from_the_field(mdriver, line, pattern):
    once = " -i 1" * (mdriver.on_cpu)
    assert re.search(pattern, mdriver.env(MDRIVER_CPU_SHUFFLE=None)(line + once).assert_passed().out)


def test_lines_from_the_field_that_must_not_pass(mdriver):
    mdriver("conv -m trans -W 4 -H 4 -c 6 -k 4 -x 1 -y 1 -p 2 -q 2 -s 0 -F 0").assert_refused(2, "leaves no output")
    mdriver("convfp16 -x 3 -y 3 -W 7 -H 7 -c 32 -n 64 -k 128 -F 1 w 1 -t 1 -i 6 -V 1").assert_refused(2, "'w'")
    mdriver("conv -W 128 -H 128 -c 64 -k 64 -w 1 --time 1 -S 137 -F 1").assert_refused(
        3, "137 (ConvHipImplicitGemmGroupFwdXdlops) does not exist here"
    )
    corrupt = (
        "conv/arithmetic.h",
        "T& element = tensor[offset];",
        "T& element = tensor[offset]; value += offset == 4321;",
    )
    result = mdriver.planted(corrupt)(f"{ONE_BY_SEVEN} -i 1 -S implicit_gemm")
    assert result.code == 1 and "Forward Convolution FAILED" in result.out and "wrong elements: 1 of" in result.out


@pytest.fixture
def model_lines():
    if not MODELS.is_dir():
        pytest.skip("MIOpen's performance lists are not here")
    lines = (line for path in sorted(MODELS.glob("*.txt")) for line in path.read_text().splitlines())
    return [line.split("MIOpenDriver ")[1] for line in lines if line.strip()]


@pytest.mark.outside_data
def test_every_line_of_the_models_parses(model_lines):
    requests = [read_request(line.split()) for line in model_lines]
    assert len(requests) > 300 and all(len(request.problems) == 1 and not request.notes for request in requests)


@pytest.mark.gpu
@pytest.mark.gpu_only
@pytest.mark.outside_data
@pytest.mark.parametrize("share", range(8))
def test_every_fourth_line_of_the_models_and_every_filter_shape_verifies(mdriver, model_lines, share):
    def kind(line):
        problem = problem_of(line)
        return problem.pass_name, problem.groups > 1, *((axis.filter, axis.stride) for axis in problem.axes)

    lines = list(dict.fromkeys([*model_lines[::4], *{kind(line): line for line in model_lines}.values()]))
    mdriver.assert_all_pass(lines[share::8], "--threads 2 -- -i 1")
