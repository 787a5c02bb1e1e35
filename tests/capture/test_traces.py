"""Traces of PyTorch's profiler, and through them the command of each operator."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.capture.expected import assert_has, canonical, layers, layers_in_fp32, read_counted
from tests.support.lines import problems_of


@pytest.fixture
def traced(torch, tmp_path):
    def trace(function, **options):
        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], **{"record_shapes": True, **options}
        ) as profiler:
            function()
        profiler.export_chrome_trace(str(tmp_path / "trace.json"))
        return tmp_path / "trace.json"

    return trace


def test_a_trace_gives_the_layers_however_it_was_saved(mdriver, traced):
    from tests.capture.model import step

    path = traced(step, with_stack=True)
    result = mdriver("extract trace.json")
    found = read_counted(result.out)
    assert result.code == 0 and "  gelu\n" in result.err
    assert_has(found, layers("") + layers_in_fp32())
    assert sum(command.startswith(("gemm", "activ")) for command in found) == 5  # none from within the GRU
    assert [modules for command, (_, modules) in found.items() if command.startswith("rnn")] == [["GRU_0"]] * 3

    text = path.read_text()
    for saved in (gzip.compress(text.encode()), text.replace("\n", "\r\n").encode("utf-16")):
        path.write_bytes(saved)
        assert mdriver("extract trace.json").out == result.out
    assert mdriver("extract -", stdin=json.dumps(json.loads(text))).out == result.out
    records = mdriver("batch trace.json --op activ --json - -- -V 0 -i 1").records
    assert [(record["calls"], sorted(record["modules"])) for record in records] == [(2, ["ReLU_0", "ReLU_1"])] * 2
    mdriver("extract -", stdin=text[: len(text) // 2]).assert_refused(2, "damaged or cut-off trace")


def test_a_trace_has_the_types_that_autocast_chose(mdriver, traced):
    from tests.capture.model import step

    traced(lambda: step(autocast=True))
    assert_has(read_counted(mdriver("extract trace.json").out), layers("bfp16"))


def test_a_network_has_the_type_in_which_the_library_ran_it(mdriver):
    """As on CUDA, and in a trace of a PyTorch that wrote no strides."""

    def event(name, start, first_type):
        types = [first_type, "float", "TensorList", *["Scalar"] * 6]
        values = ["", "", "", "True", "1", "0.", "True", "False", "True"]
        details = {"Input type": types, "Input Dims": [[2, 6, 8], [1, 2, 5], *[[]] * 7], "Concrete Inputs": values}
        return {"ph": "X", "name": f"aten::{name}", "ts": start, "dur": 9 - 2 * start, "args": details}

    events = [event("gru", 0, "float"), event("_cudnn_rnn", 1, "float"), event("_cudnn_rnn", 2, "c10::Half")]
    result = mdriver("extract -", stdin=json.dumps({"traceEvents": events}))
    assert result.out == f"1\t{canonical('rnn_seqfp16 -m gru -n 2 -k 6 -I 3 -W 8 -H 5 -b 1 -F 1')}\n"
    assert "no strides" in result.err


def test_a_trace_without_shapes_says_how_to_get_them(mdriver, traced, torch):
    traced(lambda: torch.ones(2).relu(), record_shapes=False)
    mdriver("batch trace.json").assert_refused(2, "record_shapes=True")
    mdriver("extract -", stdin='{"traceEvents": []}').assert_refused(2, "without PyTorch's operators")


@pytest.mark.parametrize(("types", "shapes"), [("[3]", "[[2]]"), ('["float"]', "[[1e999]]"), ('["float"]', "7")])
def test_an_operator_with_damaged_arguments_has_no_command(mdriver, types, shapes):
    details = f'{{"Input type": {types}, "Input Dims": {shapes}, "Concrete Inputs": [""]}}'
    result = mdriver("extract -", stdin=f'{{"traceEvents": [{{"ph": "X", "name": "aten::relu", "args": {details}}}]}}')
    assert result.code == 2 and "relu (its arguments)" in result.err and "none of its operators" in result.err


# On x of 2 x 4 x 6 x 8. Those in BOTH_WAYS also give their command with -F 2.
X = "-n 2 -c 4 -H 6 -W 8"
BOTH_WAYS = {
    "x.sigmoid()": f"activ {X} -m 1",
    "x.tanh()": f"activ {X} -m 2",
    "F.softplus(x)": f"activ {X} -m 4",
    "F.leaky_relu(x, 0.25)": f"activ {X} -m 8 -A 0.25",
    "F.elu(x, 0.5)": f"activ {X} -m 9 -A 0.5",
    "F.relu6(x)": f"activ {X} -m 10 -A 0 -B 6",
    "x.softmax(1)": "softmax -n 2 -c 4 -H 48 -W 1",
    "F.avg_pool2d(x, (3, 2), (1, 2), (1, 0))": "pool -W 2x4x6x8 -y 3 -x 2 -v 1 -u 2 -p 1 -m avg_in",
    "F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)": "pool -W 2x4x6x8 -p 1 -q 1 -m avg",
    "F.max_pool3d(x, (1, 2, 4))": "pool -W 1x2x4x6x8 -Z 1 -y 2 -x 4 -v 2 -u 4 --store_mask 1",
    "F.adaptive_avg_pool2d(x, (3, 2))": "pool -W 2x4x6x8 -y 2 -x 4 -v 2 -u 4 -m avg",
    "F.glu(x, -1)": "glu -D 2x4x6x8 -R 3",
    "F.prelu(x, torch.ones(4))": "prelu -D 2x4x6x8 -P 4",
    "F.layer_norm(x, (6, 8))": "layernorm -X 2x4x48 -o 2",
    "F.adaptive_avg_pool3d(x, 2)": "pool -W 1x2x4x6x8 -Z 2 -y 3 -x 4 -s 2 -v 3 -u 4 -m avg",
    "F.conv1d(x[0], torch.ones(3, 6, 2), dilation=3)": "conv -n 4 -c 6 -H 1 -W 8 -k 3 -y 1 -x 2 -j 3",
}
FORWARD = {
    "F.group_norm(x, 2, torch.ones(4), torch.ones(4), 0.5)": f"groupnorm {X} -D 0 -g 2 -m 1 -e 0.5",
    "F.batch_norm(x[0, 0], torch.ones(8), torch.ones(8))": "bnorm -n 6 -c 8 -H 1 -W 1 -m 1 -F 2 -r 1",
    "F.instance_norm(x)": "bnorm -n 1 -c 8 -H 6 -W 8 -m 1 -F 1 -s 1",
    "x[0] @ x[1].mT": "gemm -b 4 -m 6 -n 6 -k 8 -v 1",
    "torch.addmm(x[0, 0], x[0, 0], torch.ones(8, 8), beta=2, alpha=3)": "gemm -m 6 -n 8 -k 8 -A 3 -B 2",
    "x[0, 0] @ torch.ones(8)": "gemm -m 6 -n 1 -k 8",
    "x.sub(x, alpha=2)": f"tensorop {X} -o 2 -B -2",
    "torch.maximum(x, x)": f"tensorop {X} -o 5",
    "x.permute(0, 3, 1, 2).mean((2, -1))": "reduce -D 2,4,6,8 -R 1,2 -O 5",
    "x.double().sum()": "reducefp64 -D 2,4,6,8 -R 0,1,2,3",
    "x.max(-1)": "reduceextreme -X 2x4x6x8 -R 3 -O 4",
    "F.ctc_loss(x[0], torch.ones(6, 2).long(), [4] * 6, [2] * 6)": "ctc -n 6 -k 4 -l 2 -c 7 -m 0",
}
WITHOUT_A_COMMAND = {
    "F.max_pool2d(x, 2, dilation=2)": "max_pool2d_with_indices (dilation)",
    "F.avg_pool2d(x, 3, ceil_mode=True)": "avg_pool2d (ceil_mode)",
    "F.adaptive_avg_pool2d(x, 4)": "_adaptive_avg_pool2d (windows of different sizes)",
    "F.selu(x)": "elu (its parameters)",
    "x + x[0]": "add (broadcasting)",
    "x.long() * x.long()": "mul (long int)",
    "x.double().tanh()": "tanh (its type)",
    "F.batch_norm(x, torch.ones(4), torch.ones(4)).backward(x)": "native_batch_norm_backward (frozen statistics)",
    "torch.nn.LSTM(8, 4, proj_size=2)(x[0])": "lstm (proj_size)",
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_each_operator_gives_its_command_or_is_named(mdriver, traced, torch):
    x = torch.ones(2, 4, 6, 8, requires_grad=True)
    names = {"torch": torch, "F": torch.nn.functional, "x": x}

    def run():
        for y in [eval(expression, names) for expression in BOTH_WAYS]:
            torch.autograd.grad(y, x, torch.ones_like(y))
        for expression in (*FORWARD, *WITHOUT_A_COMMAND):
            eval(expression, names)

    traced(run)
    result = mdriver("extract trace.json")
    lines = [*FORWARD.values(), *(f"{line} -F {direction}" for line in BOTH_WAYS.values() for direction in (1, 2))]
    assert_has(read_counted(result.out), dict.fromkeys(map(canonical, lines), 1))
    assert [name for name in WITHOUT_A_COMMAND.values() if f"  {name}\n" not in result.err] == []


@st.composite
def convolutions(draw):
    rank, groups, transposed = draw(st.integers(1, 3)), draw(st.integers(1, 3)), draw(st.booleans())
    size, window, stride, dilation, pad = (
        draw(st.tuples(*[st.integers(low, high)] * rank)) for low, high in ((7, 9), (1, 3), (1, 3), (1, 3), (0, 2))
    )
    extra = tuple(draw(st.integers(0, step - 1)) * transposed for step in stride)
    filters = (2 * groups, 5) if transposed else (5 * groups, 2)
    last = rank > 1 and draw(st.booleans())
    return (2, 2 * groups, *size), (*filters, *window), last, (stride, pad, dilation, transposed, extra, groups)


def test_a_convolution_has_pytorchs_shapes_and_layout(mdriver, traced, torch):
    drawn = []
    settings(max_examples=40)(given(convolutions())(lambda one: drawn.append(one)))()
    expected = set()

    def run():
        for shape, filters, last, geometry in drawn:
            x = torch.ones(shape[0], *shape[2:], shape[1]).movedim(-1, 1) if last else torch.ones(shape)
            y = torch.convolution(x, torch.ones(filters), None, *geometry)
            as_2d = [one if len(one) > 3 else (*one[:2], 1, one[2]) for one in (shape, filters, tuple(y.shape))]
            expected.add((*as_2d, last))

    traced(run)
    problems = [problems_of(command)[0] for command in read_counted(mdriver("extract trace.json").out)]
    shapes = [{tensor.name: tensor.shape for tensor in problem.tensors} for problem in problems]
    found = {(s["x"], s["w"], s["y"], "HWC" in problem.command) for s, problem in zip(shapes, problems, strict=True)}
    assert found == expected
