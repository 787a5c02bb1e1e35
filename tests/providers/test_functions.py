"""`--solver FILE.py:FUNCTION`, on NumPy's arrays and on PyTorch's tensors."""

import pytest

from tests.support import ROOT

NORM = "t5layernorm --input 9x40 -F 1 -i 2"
RMS = """
    import numpy as np

    def rstd_of(x, epsilon):
        return (np.square(x.astype(float)).mean(-1) + epsilon) ** -0.5

    def in_place(x, w, y, rstd, problem):
        rstd[...] = scale = rstd_of(x, problem.epsilon)
        y[...] = x * scale[:, None] * w

    def swapped(w, x, problem, unused=None):
        scale = rstd_of(x, problem.epsilon)
        return scale, x * scale[:, None] * w

    def by_name(x, /, w, *, problem):
        return dict(zip(("rstd", "y"), swapped(w, x, problem)))

    def mixed(x, w, y, problem):
        scale, y[...] = swapped(w, x, problem)
        return y, scale

    def only_y(x, w, problem):
        return swapped(w, x, problem)[1].astype(x.dtype)
"""


@pytest.fixture
def numpy(mdriver):
    return mdriver.without("torch").env(MDRIVER_BACKEND="cpu")


def test_it_takes_tensors_by_name_and_writes_or_returns_its_outputs(numpy):
    numpy.write("rms.py", RMS)
    names = ["in_place", "swapped", "by_name", "mixed"]
    *records, ours = numpy(f"{NORM} --solver {','.join(f'rms.py:{name}' for name in names)},team --json -").records
    for name, record in zip(names, records, strict=True):
        assert (record["status"], record["solver"], record["kernels"]) == ("passed", name, "rms.py")
        assert [check["name"] for check in record["checks"]] == ["y", "rstd"] and not record["unchecked"]
        assert record["probes"] == ours["probes"] and len(record["samples_ms"]) == 2
    assert "Note: y is returned in float64, and converted to float32 outside the time." in records[1]["notes"]


def test_an_output_that_it_leaves_out_is_unchecked_and_the_text_says_so(numpy):
    numpy.write("rms.py", RMS)
    result = numpy("t5layernormbfp16 --input 9x40 -F 1 -i 1 --solver rms.py:only_y --json r.jsonl").assert_passed()
    result.assert_lines("Note: rstd is unchecked, as only_y neither takes nor returns it.", ".* Verifies OK .*")
    assert "rstd Verifies" not in result.out and '"unchecked": ["rstd"]' in (numpy.folder / "r.jsonl").read_text()


def test_its_faults_are_found(numpy):
    faults = {
        "tail": ("x, y", "y.ravel()[:-1] = np.maximum(x, 0).ravel()[:-1]", "never written"),
        "writes_x": ("x", "return np.maximum(x, 0, out=x)", "x: this input was changed"),
        "overruns": ("x, y", "as_strided(y, (y.size + 1,), (4,))[:] = 0; y[...] = x.clip(0)", "y: buffer overrun"),
        "caches": ("x", "return kept.setdefault(0, np.maximum(x, 0))", "fresh-inputs"),
        "drops_nan": ("x", "return np.fmax(x, 0)", "non-finite"),
        "trusts_zeros": ("x", "return np.positive(x, out=kept.pop(1, np.empty_like(x)), where=~(x <= 0))", "y: "),
    }
    functions = "".join(f"def {name}({takes}):\n    {body}\n" for name, (takes, body, _) in faults.items())
    imports = "import numpy as np\nfrom numpy.lib.stride_tricks import as_strided\n"
    numpy.write("f.py", f"{imports}kept = {{1: np.zeros((1, 2, 20, 20), 'f')}}\n{functions}")
    result = numpy(f"activ -n 1 -c 2 -H 20 -W 20 -F 1 --json - --solver {','.join(f'f.py:{name}' for name in faults)}")
    for record, (_, _, cause) in zip(result.records, faults.values(), strict=True):
        assert record["status"] == "failed" and cause in record["message"], record["message"]


def test_mistakes_in_its_python_exit_2_with_their_line(numpy):
    numpy.write("helper.py", "def divide(x):\n    return 1 // 0")
    numpy.write(
        "f.py",
        """
        import numpy as np
        def raises(x, y):
            raise RuntimeError("no such tile")
        def through_a_helper(x):
            import helper
            return helper.divide(x)
        def on_a_probe(x, w, problem):
            assert np.isfinite(x).all(), "not finite"
            return x * w / np.sqrt(np.square(x.astype(float)).mean(-1, keepdims=True) + problem.epsilon)
        def typo(x, weight): ...
        def nothing(x): ...
        def no_tensor(*arguments, **options): ...
        def turned(x): return x.T
        def text(x): return "y"
        def unknown(x): return {"out": x}
        def twice(x): return x, x
        """,
    )
    causes = {
        "raises": "f.py:3: RuntimeError: no such tile",
        "through_a_helper": "helper.py:2: ZeroDivisionError",
        "on_a_probe": "f.py:8: AssertionError: not finite, while probing (non-finite)",
        "typo": "it takes weight, and fwd has x w y rstd and problem",
        "nothing": "neither takes nor returns any output",
        "no_tensor": "it takes no tensor",
        "turned": "shape (40, 9), and this pass's outputs are y (9, 40), rstd (9,)",
        "text": "returns a str",
        "unknown": "it returns 'out'",
        "twice": "returns 2 with the shape of y",
        "raise": "has no function raise; did you mean raises?",
        "a-b": "must end in the name of a function",
    }
    lines = {f"{NORM} --solver f.py:{name}": cause for name, cause in causes.items()}
    for name, cause in {"f.py": "FILE.py:FUNCTION: raises, ", "g.py:f": "cannot read g.py"}.items():
        lines[f"{NORM} --solver {name}"] = cause
    numpy.write("lines.txt", "\n".join(lines))
    program = (
        "import mdriver\nfor line in open('lines.txt'): print('{status} {message}'.format(**mdriver.run(line)[0]))"
    )
    for line, cause in zip(numpy.python(program).lines, lines.values(), strict=True):
        assert line.startswith("invalid ") and cause in line, line
    numpy(f"{NORM} --solver f.py:raises").assert_refused(2, "f.py:3")


def test_its_parameters_tell_its_pass(numpy):
    numpy.write("rms.py", RMS)
    result = numpy("t5layernorm --input 9x40 -i 1 --solver rms.py:only_y")
    result.assert_refused(3, "it takes no dy, which bwd needs; -F 1 selects fwd alone")
    assert "Forward T5LayerNorm Verifies OK" in result.out


def test_a_bias_is_a_pass_that_only_a_function_of_y_fits(numpy):
    numpy.write("f.py", "def conv(x, w, b=None):\n    return x * w\ndef fused(x, w, b): ...")
    line = "conv -n 1 -c 1 -H 3 -W 3 -k 1 -y 1 -x 1 -F 1 -b 1 -i 1 --probes none"
    records = numpy(f"{line} --solver f.py:conv,f.py:fused --json -").records
    assert [record["status"] for record in records] == ["passed", *["unsupported"] * 3]
    assert "it takes no y or old_y" in records[2]["message"]


def test_tables_tell_functions_of_one_name_apart_and_show_what_is_unchecked(numpy):
    numpy.write("new/f.py", RMS)
    numpy.write("old/f.py", "def only_y(x):\n    return x")
    numpy.write("lines.txt", f"{NORM} --probes none")
    for name, solvers in (("a", "old/f.py:only_y,new/f.py:only_y"), ("b", "new/f.py:only_y,old/f.py:only_y")):
        table = numpy(f"batch lines.txt --solver {solvers} --json {name}.jsonl")
        table.assert_lines(".*rstd is unchecked.*", ".* new/f.py:only_y +passed +rstd .*")
    compared = numpy("compare a.jsonl b.jsonl --threshold 100000")
    assert "old/f.py:only_y" in compared.out and "broken" not in compared.out and "mended" not in compared.out
    assert "| rstd" in numpy("report a.jsonl --format markdown").out


def test_a_log_cannot_name_one(numpy):
    numpy.write("f.py", "open('ran', 'w')")
    numpy.write("log.txt", f"MIOpen(HIP): Command [LogCmd] ./bin/MIOpenDriver {NORM} --solver team,f.py:f")
    assert numpy("batch log.txt").code == 2 and not (numpy.folder / "ran").exists()


def test_neither_its_first_calls_nor_our_copy_are_among_the_samples(numpy):
    numpy.write(
        "f.py",
        """
        import numpy as np, sys
        def relu(x):
            print("call", sum(frame.f_code.co_name == "_sample" for frame in frames()), file=sys.stderr)
            return np.maximum(x, 0)
        def frames(frame=None):
            while frame := frame.f_back if frame else sys._getframe():
                yield frame
        """,
    )
    result = numpy("activ -n 1 -c 1 -H 4 -W 4 -F 1 -V 0 -i 2 --solver f.py:relu")
    assert result.err.splitlines() == ["call 0"] * 3 + ["call 1"] * 2


TORCH = """
    import torch

    def conv(x, w, problem):
        assert x.stride() == (120, 1, 20, 4) and x.dtype == torch.float16
        assert not x.is_cuda or torch.cuda.current_stream() != torch.cuda.default_stream()
        return torch.einsum("nchw,kc->nkhw", x.double(), w[:, :, 0, 0].double()).half()

    def autograd(x, dy):
        y = torch.relu(x.requires_grad_())
        y.backward(dy)
        return x.grad

    def ctc(x, labels, input_lengths, label_lengths):
        scores = x.requires_grad_().log_softmax(2).cpu()
        lengths = input_lengths.tolist(), label_lengths.tolist()
        loss = torch.nn.functional.ctc_loss(scores, labels.cpu().long(), *lengths, reduction="none")
        return loss, *torch.autograd.grad(loss.sum(), x)

    class Relu(torch.nn.Module):
        def forward(self, x):
            return x.relu()

    module = Relu()

    def trusts_zeros(x):
        y = torch.empty_like(x)
        return torch.where(x <= 0, y, x, out=y)

    def step(w, m, v, dw, problem):
        state = [w], [dw.clone()], [m], [v], [], [torch.tensor(float(problem.step - 1))]
        options = {name: getattr(problem, name) for name in ("lr", "beta1", "beta2", "eps", "weight_decay")}
        torch.optim._functional.adam(*state, amsgrad=False, maximize=False, foreach=False, **options)
"""


@pytest.mark.gpu
def test_it_gets_tensors_of_pytorch_on_our_buffers_and_stream(with_torch):
    with_torch.write("f.py", TORCH)
    nhwc = "--in_layout NHWC --fil_layout NHWC --out_layout NHWC"
    lines = [
        f"convfp16 -n 2 -c 4 -H 6 -W 5 -k 3 -y 1 -x 1 -F 1 {nhwc} --solver f.py:conv",
        f"convfp16 -n 2 -c 4 -H 6 -W 5 -k 3 -y 1 -x 1 -F 1 {nhwc} --solver f.py:conv -J 1",
        "activ -n 2 -c 3 -H 9 -W 9 -F 2 --solver f.py:autograd",
        "adam -d 5x9 --solver f.py:step",
        "ctc -n 2 -c 28 -k 100 -l 20 --solver f.py:ctc --allow loose-nan --no-hold",
        "activ -n 2 -c 3 -H 9 -W 9 -F 1 --solver f.py:module",
    ]
    for record in with_torch.assert_every_pass(lines, "-- -i 2"):
        assert record["versions"]["torch"] and len(record["probes"]) > 3
    assert with_torch.record("activ -n 2 -c 3 -H 9 -W 9 -F 1 --solver f.py:trusts_zeros", 1)["status"] == "failed"


@pytest.mark.gpu
def test_the_precision_that_its_file_sets_holds_for_it_alone(with_torch):
    with_torch.write(
        "f.py",
        """
        import torch
        torch.backends.cuda.matmul.allow_tf32 = True
        def product(a, b):
            assert torch.backends.cuda.matmul.allow_tf32
            return (a.double() @ b.double()).float()
        """,
    )
    records = with_torch.assert_every_pass(["gemm -m 64 -n 64 -k 64", "gemm -m 8"], "--solver f.py:product,torch")
    assert len(records) == 4


@pytest.mark.gpu
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("function", "flags"),
    [
        ("rms_compiled.py:forward", "-F 1"),
        ("rms_compiled.py:backward", "-F 2"),
        pytest.param("rms_triton.py:rms_norm", "-F 1", marks=pytest.mark.gpu_only),
    ],
)
def test_the_examples_pass(with_torch, function, flags):
    """For a processor, torch.compile would take half a minute and a C++ compiler."""
    driver = with_torch.env(TORCHDYNAMO_DISABLE=1) if with_torch.on_cpu else with_torch
    record = driver.record(f"t5layernormfp16 --input 70x1000 {flags} --solver {ROOT}/examples/{function}")
    assert (record["status"], len(record["checks"]), record["allowed"]) == ("passed", 2, [])
