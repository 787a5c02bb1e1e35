"""Honest results pass: with no flags, in each type, at both wave widths, and on random problems."""

import pytest

from tests.conformance.each import every_op, for_each, in_each_type, small_lines
from tests.support.cases import OPS, assert_random_lines_pass, cases_of
from tests.support.lines import problems_of
from tests.support.tiers import in_turns


@every_op
def test_it_has_cases(op):
    ran = {problem.pass_name for line in small_lines(op) for problem in problems_of(line)}
    assert ran >= {one.name for one in op.passes}
    cases = cases_of(op)
    assert all((cases.compared, cases.faults, cases.invalid, cases.logged, cases.realistic)) and cases.examples >= 5


@pytest.mark.gpu
@for_each("op", lambda op, cases: [pytest.param(op, id=op.name, marks=[pytest.mark.thorough] * cases.large_default)])
def test_it_verifies_with_no_flags(mdriver, op):
    result = mdriver.with_worker(f"{op.name} -i 1").assert_passed()
    assert result.lines[0] == f"MIOpenDriver {op.name} -i 1" and "Elapsed" not in result.out
    assert result.out.lower().count("verifies") >= len(problems_of(op.name))


@pytest.mark.gpu
@pytest.mark.thorough
@every_op
def test_it_verifies_with_no_flags_in_bf16(mdriver, op):
    mdriver.assert_every_pass(
        [base_arg for base_arg in op.base_args if base_arg == f"{op.name}bfp16"] or [op.name], "-- -i 1"
    )


@pytest.mark.parametrize("wave", [pytest.param(64, marks=pytest.mark.gpu), 32])
@every_op
def test_each_type_passes(mdriver, op, wave):
    """The wave widths take turns at the types. Each type meets both in the next test."""
    types = [in_each_type(op, flags) for flags in cases_of(op).small]
    lines = [line for lines in types for line in (lines[wave == 32 :: 2] or lines if mdriver.on_cpu else lines)]
    records = mdriver.env(MDRIVER_CPU_WAVE=wave).assert_every_pass(lines, "-- -i 2 --gpubuffer_check 1")
    assert all(record["checks"] and record["time_ms"] > 0 and record["op"] == op.name for record in records)


@pytest.mark.thorough
@pytest.mark.parametrize("wave", [32, 64])
@every_op
def test_each_type_passes_with_each_solver(mdriver, op, wave):
    lines = [line for flags in cases_of(op).small for line in in_each_type(op, flags)]
    mdriver.env(MDRIVER_CPU_WAVE=wave).assert_every_pass(lines, "--solver all -- -i 2 --use_hip_graph 1")


@pytest.mark.gpu
@pytest.mark.parametrize(("op", "wave"), in_turns(OPS, [32, 64]), ids=lambda value: getattr(value, "name", None))
def test_random_problems_pass(mdriver, op, wave):
    cases = cases_of(op)
    driver = mdriver.env(MDRIVER_CPU_WAVE=wave)
    assert_random_lines_pass(driver, cases.random_lines, cases.examples, seed=wave, with_simplest=wave == 64)


@pytest.mark.thorough
@pytest.mark.parametrize("wave", [32, 64])
@every_op
def test_more_random_problems_pass(mdriver, op, wave):
    cases = cases_of(op)
    assert_random_lines_pass(mdriver.env(MDRIVER_CPU_WAVE=wave), cases.random_lines, cases.more_examples, seed=wave + 1)


@pytest.mark.gpu
@every_op
def test_probes_pass_on_samples_too(mdriver, op):
    sampling = mdriver.with_small_windows
    for name, value in {"_LARGEST_IN_FULL": 0, "_SAMPLED": 1}.items():
        sampling = sampling.setting(f"mdriver.host_ref.lib.sample.{name}", value)
    for record in sampling.assert_every_pass(small_lines(op), "-- -i 1"):
        assert record["deterministic"] and not record["allowed"] and record["probes"]["non-finite"]["sampled"]
