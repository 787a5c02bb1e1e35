"""The search against faults that are predicates on the problem."""

import math
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.shrink.synthetic import elements, problem_at, shrink

CONV = "conv -n 16 -c 96 -H 28 -W 28 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1"
TINY = "conv -n 1 -c {} -H 1 -W 1 -k 1 -y 1 -x 1 -F 1"


def assert_findings_were_observed(found, fails):
    for finding in found.findings:
        if told := re.fullmatch(r"passes at (.*), fails at (.*)", finding):
            problem = problem_at(f"{found.command} {told[1]}", found.problem.pass_name)
            assert problem in found.ran and not fails(problem)
            assert problem_at(f"{found.command} {told[2]}", problem.pass_name) == found.problem


@settings(max_examples=15)
@given(st.integers(0, 300), st.sampled_from([1, 2, 4, 8]), st.integers(0, 7), st.integers(0, 40))
def test_it_finds_the_least_size_above_a_limit_with_a_remainder(limit, modulus, remainder, further):
    def fails(problem):
        return problem.shape[1] > limit and problem.shape[1] % modulus == remainder % modulus

    least = next(c for c in range(limit + 1, 999) if c % modulus == remainder % modulus)
    found = shrink(f"activ -n 7 -c {least + further * modulus} -H 9 -W 5 -m 8 -A 0.5 -F 1", fails)
    assert found.command == f"activ -n 1 -c {least} -H 1 -W 1 -F 1"
    assert_findings_were_observed(found, fails)


@settings(max_examples=12)
@given(st.lists(st.integers(1, 60), min_size=4, max_size=4), st.integers(0, 2**32), st.floats(0.05, 0.9))
def test_whatever_fails_the_end_fails_and_none_of_its_neighbours(shape, seed, share):
    def fails(problem):
        return list(problem.shape) == shape or random.Random(f"{seed} {problem.shape}").random() < share

    found = shrink("activ -n {} -c {} -H {} -W {} -F 1".format(*shape), fails)
    assert fails(found.problem) and math.prod(found.problem.shape) <= math.prod(shape)
    for letter, length in zip("ncHW", found.problem.shape, strict=True):
        assert length == 1 or f"passes at -{letter} {length - 1}, fails at -{letter} {length}" in found.findings
    assert_findings_were_observed(found, fails)


@settings(max_examples=8)
@given(st.lists(st.integers(130, 400), min_size=4, max_size=4), st.sampled_from([0, 1]))
def test_a_fault_of_2_to_the_31_elements_takes_few_large_runs(shape, beyond):
    shape[0] *= 8
    found = shrink("activfp16 -n {} -c {} -H {} -W {} -F 1".format(*shape), lambda one: one.count >= 2**31 + beyond)
    assert 2**31 <= found.problem.count < 1.02 * 2**31 and "near 2^31 elements" in found.findings[-1]
    assert sum(problem.count for problem in found.ran) < math.prod(shape) + 12 * 2**31


@pytest.mark.parametrize(
    ("line", "fails", "smallest", "finding"),
    [
        (CONV, lambda p: p.in_channels > 37, TINY.format(38), "passes at -c 37, fails at -c 38"),
        (f"{CONV} -c 99", lambda p: p.in_channels % 4, TINY.format(1), "passes at -c 4, fails at -c 1"),
        (CONV, lambda p: p.in_channels % 3 == 0, TINY.format(3), "passes at -c 2, fails at -c 3"),
        (
            f"{CONV} -u 2 -v 2 -l 2",
            lambda p: p.axes[0].stride == 2 and p.axes[0].pad,
            "conv -n 1 -c 1 -H 1 -W 1 -k 1 -y 1 -x 1 -p 1 -u 2 -F 1",
            "passes at -u 1, fails at -u 2",
        ),
        (CONV, lambda p: p.axes[0].filter == 3, "conv -n 1 -c 1 -H 3 -W 1 -k 1 -y 3 -x 1 -F 1", "passes at -y 2"),
        (
            f"{CONV} -k 96 -g 96",
            lambda p: p.in_channels == p.groups > 4,
            "conv -n 1 -c 5 -H 1 -W 1 -k 5 -y 1 -x 1 -g 5 -F 1",
            "",
        ),
        (
            f"{CONV} -g 32",
            lambda p: p.in_channels == 3 * p.groups > 3,
            "conv -n 1 -c 6 -H 1 -W 1 -k 2 -y 1 -x 1 -g 2 -F 1",
            "passes at -g 1, fails at -g 2",
        ),
        (f"{CONV} -Z 1 -L 4 -M 0", lambda p: p.tf32, f"{TINY.format(1)} -M 0", "passes without -M 0"),
        ("lrn -F 1", lambda p: p.shape[2] == p.shape[3] > 6, "lrn -n 1 -c 1 -H 7 -W 7 -N 1 -F 1", "passes at -H 6"),
        (
            "cat -1 9x5x7 -2 9x40x7 -3 9x2x7 -d 1",
            lambda p: len(p.lengths) > 1 and p.axis and p.shape[2] > 2,
            "cat -1 1x1x3 -2 1x1x3 -d 1",
            "passes at -1 1x1x2 -2 1x1x2, fails at -1 1x1x3 -2 1x1x3",
        ),
        ("kthvalue -D 8x300 -k 200", lambda p: p.k > 64, "kthvalue -D 1x65 -k 65", "passes at -k 64, fails at -k 65"),
        ("ctc -n 5 -l 3,4,0,2", lambda p: 0 in p.label_lengths, "ctc -n 1 -c 1 -k 1 -l 0", "passes at -l 1"),
        (
            "rnn_seq -n 6 -k 9 -K 9,9,7,4,2,2 -m lstm -F 1",
            lambda p: len(set(p.lengths)) > 1,
            "rnn_seq -n 2 -k 2 -K 2,1 -W 1 -H 1 -F 1",
            "passes at -K 1",
        ),
        (
            "pool --input 4x8x16x16,NHWC -F 1",
            lambda p: p.x_placement.layout == "NHWC",
            "pool --input 1x2x1x2,NHWC -y 1 -x 1 -F 1",
            "passes at --input 1x2x1x2, fails at --input 1x2x1x2,NHWC",
        ),
        (
            "getitem -N 20x30x40 -D 50,50 -3 1,2 -O 10x50 -5 0x0x20x2",
            lambda p: p.count > 9,
            "getitem -O 10x1x1 -D 10 -N 1x1x1",
            "passes at -O 9x1x1 -D 9",
        ),
    ],
)
def test_coupled_and_listed_sizes(line, fails, smallest, finding):
    found = shrink(line, fails)
    assert found.command == smallest and any(one.startswith(finding) for one in found.findings), found.findings
    assert_findings_were_observed(found, fails)


def test_a_kernel_that_knows_only_one_mode_keeps_it():
    found = shrink("softmax -c 99 -a 2 -A 3 -F 1", lambda p: p.shape[1] > 37 or not p.logarithmic)
    assert found.command == "softmax -n 1 -c 38 -H 1 -W 1 -a 2 -F 1"
    assert found.findings[1].startswith("without -a 2 it also fails at a size that passes")


def test_what_a_solver_refuses_is_no_evidence():
    found = shrink(CONV, lambda p: p.in_channels > 37, supported=lambda p: p.in_channels % 8 == 0 and p.batch > 2)
    assert (found.problem.batch, found.problem.in_channels, elements(found.problem)) == (3, 40, 120)
    assert found.findings == ["does not run at -n 2, fails at -n 3", "passes at -c 32, fails at -c 40"]


@pytest.mark.parametrize("seed", range(3))
def test_an_intermittent_failure_is_followed_and_named(seed):
    draw = random.Random(seed).random
    found = shrink("activ -n 8 -c 100 -F 1", lambda problem: problem.shape[1] > 37 and draw() < 0.6)
    assert found.problem.shape == (1, 38, 1, 1)
    assert re.fullmatch(r"passes at -c 37 \([6-9] runs\), fails at -c 38", found.findings[0])
    assert found.findings[-1].startswith("it is intermittent")
