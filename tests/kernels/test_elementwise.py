"""The elementwise skeleton, through the lists of the ops that are built on it."""

import pytest

from tests.support.lines import config_lines

pytestmark = pytest.mark.gpu
ELEMENTWISE = ("activ", "tensorop", "dropout")
SHAPE = "-n 3 -c 5 -H 17 -W 19"


def typed(op, suffix):
    return [line.replace(op, op + suffix, 1) for line in config_lines(f"{op}.txt")]


@pytest.mark.thorough
@pytest.mark.parametrize("solver", ["stream", "torch"])
def test_the_lists_pass_in_16_bits_and_through_pytorch(with_torch, solver):
    suffixes = ("fp16",) if solver == "stream" else ("", "fp16", "bfp16")
    lines = [line for op in ELEMENTWISE for suffix in suffixes for line in typed(op, suffix)]
    with_torch.assert_every_pass(lines, f"--solver {solver} -- -i 1")


@pytest.mark.gpu_only
def test_every_type_and_variant_and_more_than_2_to_the_31_elements(mdriver):
    lines = [line for op in ELEMENTWISE for suffix in ("", "bfp16") for line in typed(op, suffix)]
    lines += [f"{line} -& 4" for line in (f"activfp16 {SHAPE}", f"tensorop {SHAPE} -o 2", "dropoutfp16 -d 99991")]
    mdriver.assert_every_pass([*lines, "dropoutfp16 -d 2147483777 -F 1"], "-- -i 1")
