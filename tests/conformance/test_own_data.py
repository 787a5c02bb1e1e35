"""Every op on a user's data: loaded into a run, judged by `mdriver.check`, and computed by a function."""

import itertools
import json

import numpy as np
import pytest

from mdriver.core.problem import inputs_of, outputs_of
from mdriver.host_ref.lib.data import rounded
from tests.conformance.each import every_op, in_each_type, small_lines
from tests.support.cases import cases_of
from tests.support.lines import problems_of

CHECK_DUMPS = """
    import json, sys, numpy, mdriver

    for command, path, outputs in json.loads(sys.argv[1]):
        inputs = {name: values for name, values in numpy.load(path).items() if not name.endswith("_reference")}
        right = {name: inputs.pop(name) for name in outputs}
        largest = max(right, key=lambda name: (right[name].dtype.kind == "f", right[name].size))
        wrong = right | {largest: right[largest] + 1 + abs(right[largest])}
        for results in (right, wrong):
            (record,) = mdriver.check(command, inputs, results)
            print(record["status"], record["message"] * (results is right))
"""
DERIVED = ("saved_mean", "saved_inv", "mean", "rstd", "y")
NOT_NEGATIVE = ("est_var", "est_inv", "old_running_var", "old_v", "old_vmax")


@pytest.mark.gpu
@every_op
def test_a_dump_loads_back_to_the_same_result_and_passes_the_check(mdriver, op):
    line, options = small_lines(op)[0], "--probes none -i 1 --json -"
    first = mdriver(f"{line} --dump first {options}").records
    again = mdriver(f"{line} --load first --dump again {options}").records
    assert [record["checks"] for record in again] == [record["checks"] for record in first]
    assert all(record["status"] == "passed" and record["files"] for record in again)

    problems = [problem for problem in problems_of(f"{line} -i 1") if not problem.pass_name.startswith("bias")]
    bare = [problem.command.replace(" -b 1", "") if op.name == "conv" else problem.command for problem in problems]
    tasks = [
        (command, f"again/{problem.pass_name}.npz", [tensor.name for tensor in outputs_of(problem)])
        for command, problem in zip(bare, problems, strict=True)
    ]
    result = mdriver.python(CHECK_DUMPS, json.dumps(tasks))
    assert result.lines == ["passed ", "failed "] * len(tasks), result.err


def unusual_values(random, shape):
    normal, count = random.standard_normal(shape), int(np.prod(shape))
    spoilt = normal.copy()
    spoilt.flat[random.integers(0, count, 3)] = -np.inf, np.nan, np.inf
    return {
        "constant": np.full(shape, 0.7),
        "sorted": np.where(np.arange(count) < count / 2, 0.3, -0.3).reshape(shape),
        "offset": normal + 3,
        "outliers": np.clip(random.standard_cauchy(shape), -300, 300),
        "tiny": normal * 3e-6,
        "zeros": np.zeros(shape),
        "not finite": spoilt,
        "vast": normal * 1e25,
    }


@pytest.mark.gpu
@pytest.mark.thorough
@every_op
def test_honest_kernels_fail_on_no_data_and_get_it_unchanged(mdriver, op):
    """The types take turns. Data beyond the arithmetic's range may be refused."""
    random, lines, given = np.random.default_rng(1), [], []
    typed = [problems_of(line) for line in in_each_type(op, cases_of(op).small[0])]
    for problems, kind in zip(itertools.cycle(typed), unusual_values(random, (1,))):
        for problem in (one for one in problems if not one.pass_name.startswith("bias")):
            content = {}
            for tensor in (one for one in inputs_of(problem) if not (one.dtype.whole or one.name in DERIVED)):
                values = unusual_values(random, tensor.shape)[kind] / (10 if tensor.name == "w" else 1)
                values = np.where(
                    np.isfinite(values), np.clip(values, -tensor.dtype.largest, tensor.dtype.largest), values
                )
                content[tensor.name] = rounded(abs(values) if tensor.name in NOT_NEGATIVE else values, tensor.dtype)
            if content:
                np.savez(mdriver.folder / f"{len(lines)}.npz", **{n: v.astype(float) for n, v in content.items()})
                lines.append(f"{problem.command} --load {len(lines)}.npz")
                given.append((kind, problem.pass_name, content))
    records = mdriver.batch(lines, "--probes none --dump dumps -- -i 1").records
    assert len(records) >= len(lines)
    for record in records:
        number = int(record["source"].rpartition(":")[2])
        kind, pass_name, content = given[number - 1]
        if record["status"] == "invalid" and (kind == "vast" or op.module == "rnn"):
            assert "with " in record["message"] and "the loaded" in record["message"]
            continue
        assert record["status"] == "passed", (kind, record["command"], record["message"])
        (dump,) = map(np.load, mdriver.folder.glob(f"dumps/{number:04}_*/{pass_name}.npz"))
        for name, values in content.items():
            np.testing.assert_array_equal(dump[name], values.astype(float))


@pytest.mark.thorough
@every_op
def test_a_function_may_return_any_one_output(mdriver, op):
    """It has copied the right one from a dump."""
    line, numpy = f"{small_lines(op)[0]} -i 1", mdriver.without("torch")
    mdriver(f"{line} --dump d --probes none").assert_passed()
    for problem in (one for one in problems_of(line) if len(outputs_of(one)) > 1):
        names, parameters = [t.name for t in outputs_of(problem)], ", ".join(t.name for t in inputs_of(problem))
        for name in names:
            result = f"{{{name!r}: numpy.load('d/{problem.pass_name}.npz')[{name!r}]}}"
            mdriver.write("f.py", f"import numpy\ndef f({parameters}):\n    return {result}")
            ran = numpy(f"{problem.command} --solver f.py:f --probes none -i 1")
            if (op.name, name) == ("dropout", "y"):
                ran.assert_refused(2, "only together with mask")
                continue
            others = ", ".join(other for other in names if other != name)
            assert ran.code == 0 and f"Note: {others} " in ran.out and "erifies" in ran.out, ran.out + ran.err
