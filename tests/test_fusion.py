"""CBAInfer: the reference, every solver's epilogue, planted faults, and the command line."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config_lines, in_every_type

from mdriver.commands.lib.request import read_request

gpu, thorough = pytest.mark.gpu, pytest.mark.thorough
FUSED = "kernels/conv/fused.h"
SMALL = "-n 2 -c 4 -H 6 -W 7 -k 6"
LAST = "-I NHWC -f NHWC -O NHWC"
ACTIVATIONS = ["0", "1", "2 -A 0.7 -B 1.5", "3", "4", "5", "6 -A 0.5 -B 0.8 -G 1.7", "7 -A 6", "8 -A 0.1", "9 -A 1.2"]
ACTIVATIONS += ["10 -A -0.5 -B 0.75"]
# A layer for each way in which a solver finishes its sums.
ENDINGS = {
    "implicit_gemm": "CBAInfer -n 2 -c 6 -H 7 -W 6 -k 10 -g 2 -O NHWC --solver implicit_gemm",
    "winograd": "CBAInfer -n 2 -c 16 -H 9 -W 7 -k 18 -p 1 -q 1 --solver winograd",
    "matrix": f"CBAInferfp16 -n 2 -c 8 -H 7 -W 7 -k 72 {LAST} --solver matrix",
    "depthwise": f"CBAInferbfp16 -n 2 -c 12 -H 9 -W 7 -k 12 -g 12 -p 1 -q 1 {LAST} --solver depthwise",
}
MORE_ENDINGS = {
    "packed rows": "CBAInfer -n 3 -c 5 -H 6 -W 6 -k 7 -y 1 -x 1 --solver implicit_gemm",
    "split": "CBAInfer -n 3 -c 1024 -H 3 -W 3 -k 5 -I CHWN -O CHWN --solver implicit_gemm",
    "planar": "CBAInferfp16 -n 3 -c 16 -H 4 -W 6 -k 21 -y 1 -x 1 --solver matrix",
    "into planes": "CBAInferfp16 -n 3 -c 8 -H 8 -W 8 -k 40 --solver matrix",
    "padded groups": "CBAInferbfp16 -n 2 -c 80 -H 5 -W 5 -k 22 -g 2 --solver matrix",
    "padded and split": "CBAInferfp16 -n 1 -c 1024 -H 3 -W 5 -k 5 --solver matrix",
    "staged": "CBAInferfp16 -n 2 -c 5 -H 7 -W 7 -k 5 -g 5 -p 1 -q 1 --solver depthwise",
    "streamed planes": "CBAInfer -n 1 -c 3 -H 9 -W 32 -k 3 -g 3 -p 1 -q 1 --solver depthwise",
    "any depthwise": "CBAInfer -n 2 -c 3 -H 9 -W 9 -k 6 -g 3 -l 2 --solver depthwise",
}


def by_torch(torch, tensors, stride=1, padding=0, groups=1):
    t, functional = {name: torch.from_numpy(a).double() for name, a in tensors.items()}, torch.nn.functional
    v = t["x"]
    if "w" in t:
        convolve = functional.conv3d if v.dim() == 5 else functional.conv2d
        v = convolve(v, t["w"], t["b"].flatten() if "b" in t else None, stride, padding, 1, groups)
    if "scale" in t:
        parameters = [t[name].flatten() for name in ("est_mean", "est_var", "scale", "bias")]
        v = functional.batch_norm(v.reshape(len(v), len(parameters[0]), -1), *parameters, eps=1e-6).reshape(v.shape)
    return v


def test_the_reference_agrees_with_pytorch_in_every_mode(mdriver, torch):
    cases = [(f"-J {mode} -M {mode % 2} {SMALL}", {}) for mode in range(7)]
    cases += [(f"-J 0 {SMALL} -g 2 -u 2 -v 2 -p 1 -q 1 -O NHWC", {"stride": 2, "padding": 1, "groups": 2})]
    cases += [(f"-J 0 {SMALL} --spatial_dim 3 --in_d 4", {})]
    dumps = mdriver.dumps(
        [f"CBAInfer {flags} --solver {'stream' if '-J 2' in flags else 'direct'}" for flags, _ in cases]
    )
    for (flags, geometry), tensors in zip(cases, dumps, strict=True):
        mode = int(flags.split()[1])
        assert ("w" in tensors, "b" in tensors, "scale" in tensors) == (mode != 2, mode in (0, 4, 6), mode < 4)
        v = by_torch(torch, tensors, **geometry)
        assert 0.2 < (v < 0).double().mean() < 0.8
        np.testing.assert_allclose(tensors["y"], (v if mode in (3, 6) else v.relu()).numpy(), atol=1e-5)


@gpu
@pytest.mark.parametrize("endings", [ENDINGS, pytest.param(MORE_ENDINGS, marks=thorough)], ids=["usual", "more"])
def test_every_way_to_finish_a_sum(mdriver, endings):
    mdriver.assert_all_pass([f"{line} -M {norm} -~ 2" for line in endings.values() for norm in (0, 1)])


@gpu
@thorough
def test_every_activation(mdriver):
    lines = [f"CBAInfer{('', 'fp16', 'bfp16')[n % 3]} -J 4 {SMALL} -m {flags}" for n, flags in enumerate(ACTIVATIONS)]
    mdriver.assert_all_pass(lines, "--solver direct")


@gpu
@thorough
def test_pytorch_passes_though_it_rounds_between_its_calls(mdriver, torch):
    lines = in_every_type(*(f"CBAInfer{{}} -M {n % 2} -n 4 -c 16 -m {flags}" for n, flags in enumerate(ACTIVATIONS)))
    mdriver.assert_all_pass(list(dict.fromkeys([*lines, *config_lines("CBAInfer.txt")])), "--solver torch")


@gpu
@pytest.mark.gpu_only
def test_the_list_with_every_solver(mdriver):
    records = mdriver.assert_every_pass(config_lines("CBAInfer.txt"), "--solver all")
    assert {"direct", "implicit_gemm", "depthwise", "matrix", "stream"} <= {record["solver"] for record in records}


@gpu
@pytest.mark.gpu_only
def test_many_tiles_with_every_solver(mdriver):
    layers = [f"-n 16 -c 32 -H 30 -W 30 -k 1160 -y 1 -x 1 {LAST}", "-n 16 -c 24 -H 28 -W 28 -k 328 -y 1 -x 1"]
    layers += ["-n 16 -c 96 -H 14 -W 14 -k 600 -g 2 -p 1 -q 1"]
    mdriver.assert_every_pass(
        [f"CBAInferfp16 {layer} -M {norm}" for layer in layers for norm in (0, 1)], "--solver all"
    )


@st.composite
def fusions(draw):
    def number(low, high):
        return draw(st.integers(low, high))

    groups, layouts = number(1, 3), (draw(st.sampled_from(["NCHW", "NHWC", "CHWN"])) for _ in "xwy")
    line = f"CBAInfer -n {number(1, 3)} -c {groups * number(1, 4)} -k {groups * number(1, 5)} -g {groups}"
    line += f" -H {number(3, 9)} -W {number(3, 9)} -y {number(1, 3)} -x {number(1, 3)} -u {number(1, 2)}"
    return line + " -p {} -M {} -I {} -f {} -O {}".format(number(0, 2), number(0, 1), *layouts)


@gpu
@thorough
def test_random_layers(mdriver):
    lines = set()

    @settings(max_examples=25)
    @given(fusions())
    def collect(line):
        lines.add(line)

    collect()
    mdriver.assert_all_pass(sorted(lines), "--solver direct")


def when(filters, text, faulty):
    """A fault for so many filters only, so that one copy of the kernels holds them all."""
    return FUSED, text, f"(places.real == {filters} ? {faulty} : {text})"


@gpu
def test_a_fault_in_any_stage_fails_in_every_type(mdriver):
    """On the layer at which the original's bias swamps the convolution."""
    faults = [
        when(6, "activate(affine(sum))", "affine(sum)"),
        when(7, "activate(affine(sum))", "activate(affine(0))"),
        when(8, "float(b[channel])", "0.0f"),
        when(9, "float(b[channel])", "float(b[(channel + 1) % 9])"),
        when(10, "variance[statistic] + eps", "variance[statistic]"),
        (FUSED, "const float gain =", "if (places.real == 11) return {added, 1};  const float gain ="),
        ("kernels/conv/direct.hip", "c < g.inputs;", "c < g.inputs - (g.outputs == 12);"),
    ]
    lines = in_every_type(*(f"CBAInfer{{}} -M 1 -n 4 -c 512 -H 4 -W 4 -k {k} -y 1 -x 1" for k in range(5, 13)))
    records = mdriver.patched(*faults).batch(lines, "--solver direct").records
    assert [record["status"] for record in records] == ["passed"] * 3 + ["failed"] * 21


@gpu
@thorough
def test_a_fault_in_mode_2_fails_in_every_type_with_the_original_s_line(mdriver):
    fault = ("kernels/bnorm/inference.hip", "spread + eps", "spread")
    mdriver.assert_caught([fault], in_every_type("CBAInfer{} -J 2 -n 4 -c 3 -H 6 -W 6"))
    result = mdriver.patched(fault)("CBAInfer -J 2 -n 4 -c 3 -H 6 -W 6")
    assert result.code == 1
    result.assert_lines(r"Forward Activation FAILED: .* > .*", r"  worst element: y\[.*", "  reproduce: .* -J 2 .*")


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


@gpu
@thorough
def test_a_line_from_the_field(mdriver):
    result = mdriver("CBAInferfp16 -W 4 -H 4 -c 512 -n 32 -k 128 -x 1 -y 1 -F 4 -A 1.5 -V 1").assert_passed()
    result.assert_lines(r"Running fusion: Convolution\+Bias\+Activation", "Forward Activation Verifies .*")
    assert "BN" not in result.out


def test_refusals(mdriver):
    mdriver.assert_all_refused(
        {
            "CBAInfer -J 7": "Fusion mode out of range: -J 7",
            "CBAInfer -F -1": "Fusion mode out of range: -F -1",
            "CBAInfer -J 1 -F 4": "different fusion modes",
            "CBAInfer -M 2": "Incorrect Batch Normalization Mode",
            "CBAInfer -m 11": "--activMode",
            "CBAInfer -g 2": "-g 2 does not divide -c 3",
            "CBAInfer -H 2": "the filter is larger",
            "CBAInfer -I 0": "-I 0 is no layout",
            "CBAInfer -O NDHWC": "did you mean NHWC?",
            "CBAInfer -J 2 -n 0": "-n 0",
            "CBAInfer -J 2 -I NCDHW": "did you mean NCHW?",
            "CBAInfer -J 2 -I 0 -D x": "-D is the depth",
        }
    )
    unsupported = {
        "CBAInferint8": "lacks",
        "CBAInfer -J 2 -I NHWC -O NCHW": "keeps the layout",
        "CBAInfer --solver stream": "modes without a convolution",
    }
    mdriver.assert_all_refused(unsupported, "unsupported")
