"""On a GPU: each variant of the smaller ops' solvers, larger random problems, and their largest sizes."""

import pytest

from mdriver.ops import op_named
from tests.support.cases import assert_random_lines_pass, cases_of
from tests.support.lines import config_lines

OPS = ["adam", "cat", "getitem", "glu", "kthvalue", "multimarginloss", "prelu", "rope", "softmarginloss"]
pytestmark = [pytest.mark.gpu, pytest.mark.gpu_only]


@pytest.mark.parametrize("op", OPS)
def test_the_list_passes_with_each_solver_and_after_a_search(mdriver, op):
    records = mdriver.assert_every_pass(config_lines(f"{op}.txt"), "--solver all --deterministic")
    assert all(record["deterministic"] for record in records)
    mdriver.assert_every_pass(config_lines(f"{op}.txt")[:3], "-- --tuning_policy 4")


@pytest.mark.parametrize("op", OPS)
def test_many_random_problems(mdriver, op):
    assert_random_lines_pass(mdriver, cases_of(op_named(op)).random_lines, count=40, seed=9)


@pytest.mark.parametrize(
    "line",
    [
        "catfp16 -1 1073741x1001 -2 1073741x1002 -d 1",
        "catfp16 -1 107374x10001 -2 107374x10002 -d 1",
        "glufp16 -D 1073741x2002 -R 1 -F 0",
        "ropefp16 -X 3x1001x7153x100",
        "prelufp16 -D 2x3x357913943 -P 3 -F 2",
        "multimarginlossfp16 -D 46341x46343",
        "getitemfp16 -O 9001x46343 -D 9001 -N 46341x46343",
        "kthvaluefp16 -D 46341x46343 -k 9",
    ],
)
def test_more_than_2_to_the_31_elements(mdriver, line):
    mdriver.assert_every_pass([line], "--probes none -- -i 1")
