"""PyTorch's results pass as honest, and the data can expose mistakes."""

import numpy as np
import pytest

from tests.ops.norm.family import SUFFIXES
from tests.support.cases import OPS, cases_of

pytestmark = pytest.mark.gpu
LINES = [line for op in OPS if op.module == "norm" for line in cases_of(op).compared]


@pytest.mark.thorough
def test_honest_results_of_another_library_pass(with_torch):
    lines = [
        line.replace(" ", f"{suffix} ", 1)
        for line in LINES
        for suffix in SUFFIXES
        # In 16 bits PyTorch rounds along the way: group statistics on a GPU, and the sums of dw on the cpu.
        if not (suffix and line.startswith("group"))
    ]
    on_cpu = with_torch.on_cpu
    lines = [f"{line} -F 1" if on_cpu and line.startswith(("layernormf", "layernormb")) else line for line in lines]
    records = with_torch.assert_every_pass(lines, "--solver torch -- -i 1")
    assert {record["kernels"] for record in records} == {"PyTorch"}


@pytest.mark.thorough
def test_peer_and_floor(with_torch):
    lines = ["t5layernormbfp16 -X 9x5x37 -m 5", "layernormbfp16 -N 3 -C 5 -H 4 -W 7 -L NHWC -o 2 -m 1"]
    lines += ["addlayernormbfp16 -X 9x5x37 -o 1 -m 3", "groupnormbfp16 -n 3 -c 12 -D 3 -H 4 -W 7 -g 3 -m 1"]
    for record in with_torch.assert_every_pass(lines, "--peer --floor -- -i 1"):
        assert record["peer_ms"] > 0 < record["floor_ms"] and record["peer_implementation"]


def test_data_can_expose_mistakes(mdriver):
    (plain,) = mdriver.dumps(["layernorm -X 45x37 -o 1 -m 0 -F 1"])
    variance = plain["x"].astype(np.float64).var(1)
    assert variance[0] < 1e-5 < variance.max() / 1e4
    assert plain["w"].min() < 0 < plain["w"].max() and (abs(plain["w"]) > abs(plain["b"])).all() and plain["b"].all()
