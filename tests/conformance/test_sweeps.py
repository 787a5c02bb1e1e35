"""Every op maps `type`, `batch` and `layout` to its own flags, in each form in which its lines come."""

from mdriver.base.errors import MdriverError
from mdriver.batch.points import SweptLine
from mdriver.commands.lib.axes import read_axis
from mdriver.core.problem import least_bytes
from tests.conformance.each import every_op
from tests.support.cases import cases_of
from tests.support.lines import problems_of

WITHOUT_A_BATCH = {"adam", "transformersadamw"}
WITH_A_LAYOUT = {"bnorm", "CBAInfer", "conv", "layernorm", "pool", "softmax"}


def problems_along(op, line, axis):
    """The first at each point, or None where that is impossible."""
    swept, found = SweptLine(op, line.split(), (), [read_axis(axis)]), []
    for point in swept.points():
        try:
            found.append(problems_of(" ".join(word or "''" for word in swept.words_at(point)))[0])
        except MdriverError:
            found.append(None)
    return found


def lines_of(op):
    return [op.name, *cases_of(op).realistic, *cases_of(op).compared]


@every_op
def test_a_larger_batch_is_a_larger_problem(op):
    pairs = [problems_along(op, line, "batch=64,128") for line in lines_of(op)]
    if op.name in WITHOUT_A_BATCH:
        assert {len(pair) for pair in pairs} == {1}
        return
    possible = list(filter(all, pairs))
    assert all(pairs[0]) and 2 * len(possible) > len(pairs)
    assert all(least_bytes(small) < least_bytes(large) for small, large in possible)


@every_op
def test_the_type_changes_nothing_else(op):
    for line in cases_of(op).realistic:
        single, half = problems_along(op, line, "type=fp32,bf16")
        assert half is None if op.name == "ctc" else half.command.split()[0].removesuffix("fp32").endswith("bfp16")
        assert "fp16" not in single.command.split()[0] and (half or single).flops == single.flops


@every_op
def test_the_layout_changes_nothing_else(op):
    pairs = [problems_along(op, line, "layout=NCHW,NHWC") for line in lines_of(op)]
    assert (len(pairs[0]) == 2) == (op.name in WITH_A_LAYOUT)
    for first, last in filter(all, (pair for pair in pairs if len(pair) == 2)):
        assert (first.tensors[0].shape, first.flops) == (last.tensors[0].shape, last.flops)
        assert "HWC" not in first.command
    assert op.name not in WITH_A_LAYOUT or "NHWC" in pairs[0][1].command
