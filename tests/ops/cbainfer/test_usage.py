"""CBAInfer's flags, and the original's lines for it."""

import pytest

from mdriver.commands.lib.request import read_request
from tests.ops.cbainfer.cases import LAYER


def test_the_original_s_lines_without_flags_for_the_problem(mdriver):
    time, count = r"Elapsed: \d+\.\d{6} ms", ", for 2 iterations."
    mdriver("CBAInfer -t 1 -w 1 -i 3").assert_passed().assert_lines(
        "MIOpenDriver CBAInfer -t 1 -w 1 -i 3",
        r"Running fusion: Convolution\+Bias\+BatchNorm\+Activation",
        f"Wall-clock Time {time}{count}",
        f"GPU Fused Kernel Min Time {time}",
        f"GPU Fused Kernel Avg Time {time}{count}",
        "Running CPU fwd convolution and/or bias.",
        "Running CPU fwd batch normalization.",
        "Running CPU per activation BN.",
        "Running CPU fwd activation.",
        r"Forward Activation Verifies on CPU and GPU \(\S+ < 9.53674e-06\)",
    )


def test_logged_and_old_forms(mdriver):
    shape, conv = "-n 4 -c 3 -H 6 -W 6", "-k 32 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1"
    commands = {
        f"CAInfer -F 5 {shape} -M 1 -A 2": f"CBAInfer -J 5 {shape} {conv} -m 3",
        f"CBAInfer -J 2 {shape} -m 1 -I 0": f"CBAInfer -J 2 {shape} -M 1 -m 3",
        f"CBAInfer -J 2 {shape} -m 1 -D 2": f"CBAInfer -J 2 {shape} -M 0 -m 1",
        f"CBAInfer -J 2 {shape} -m 0 -D 2 -I 0": f"CBAInfer -J 2 {shape} --in_d 2 --spatial_dim 3 -M 0 -m 3",
    }
    records = mdriver.assert_all_pass(commands)
    assert [record["command"] for record in records] == list(commands.values())
    for command in commands.values():
        assert read_request(command.split()).problems[0].command == command


@pytest.mark.gpu
@pytest.mark.thorough
def test_a_line_from_the_field(mdriver):
    result = mdriver("CBAInferfp16 -W 4 -H 4 -c 512 -n 32 -k 128 -x 1 -y 1 -F 4 -A 1.5 -V 1").assert_passed()
    result.assert_lines(r"Running fusion: Convolution\+Bias\+Activation", "Forward Activation Verifies .*")
    assert "BN" not in result.out


def test_the_command_that_reproduces_a_graph_keeps_the_fusion_mode(mdriver):
    """Here -J is the mode, so the graph's flag has only its long name."""
    record = mdriver.record(f"CBAInfer -J 4 {LAYER} --use_hip_graph 1 --rms-limit 0 --solver direct", code=1)
    assert " --use_hip_graph 1 " in record["reproduce"] and " -J 1" not in record["reproduce"]
    (again,) = mdriver.again(record["reproduce"]).records
    assert (again["command"], again["checks"], again["timing"]["graph"]) == (record["command"], record["checks"], True)
