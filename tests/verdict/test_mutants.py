"""Every mutant fails, and for the right reason; the same solver without a mistake passes."""

import pytest

from tests.support import ROOT
from tests.support.cases import OPS
from tests.support.tiers import in_turns
from tests.verdict.mutants import MISTAKES
from tests.verdict.suite import SUFFIXES, Mutation, every_mutation, mutations, problems, types_of

TYPED = [(op.name, type_name) for op in OPS for type_name in types_of(op)]
BEYOND_ANY_ALLOWANCE = ("zeros", "lost tail", "stale input", "wrong timed calls", "overrun")


def types_in_turns(types):
    """The usual run has one type of each op."""
    typed, others = ([op.name for op in OPS if (len(types_of(op)) > 1) == several] for several in (True, False))
    return [*in_turns(typed, types), *((name, "fp32") for name in others)]


def run(mdriver, some, options=lambda mutation: ""):
    full = mdriver.with_all_repeats
    records = full.batch([f"{one.line(mdriver.folder)} {options(one)}" for one in some], "--threads 1 -- -i 1").records
    assert len(records) == len(some)
    return zip(some, records, strict=True)


@pytest.mark.parametrize(("op", "type_name"), types_in_turns(list(SUFFIXES)))
def test_each_mistake_is_caught_by_its_own_probe(mdriver, op, type_name):
    def own_probe(mutation):
        return f"--probes {MISTAKES[mutation.mistake].probe or 'terms'}"

    results = run(mdriver, mutations(op, type_name), own_probe)
    assert [(one.problem.command, one.mistake, r["message"]) for one, r in results if r["status"] != "failed"] == []


@pytest.mark.parametrize(("op", "type_name"), types_in_turns(list(SUFFIXES)[::-1]))
def test_no_allowance_admits_a_gross_mistake(mdriver, op, type_name):
    gross = [one for one in mutations(op, type_name) if one.mistake in BEYOND_ANY_ALLOWANCE]
    results = run(
        mdriver,
        gross,
        lambda mutation: (
            "--allow all --probes repeat,fresh-inputs,terms"
            if "timed" in mutation.mistake
            else "--allow all --probes fresh-inputs,terms"
        ),
    )
    assert [(one.problem.command, one.mistake, r["message"]) for one, r in results if r["status"] != "failed"] == []


@pytest.mark.thorough
@pytest.mark.parametrize(("op", "type_name"), TYPED)
def test_a_right_twin_passes_and_so_does_what_is_allowed(mdriver, op, type_name):
    twins = [Mutation(problem, None) for problem in problems(op, type_name)]
    allowed = [one for one in mutations(op, type_name) if MISTAKES[one.mistake].allowance]
    lines = [one.line(mdriver.folder) for one in twins]
    lines += [f"{one.line(mdriver.folder)} --allow {MISTAKES[one.mistake].allowance}" for one in allowed]
    records = mdriver.assert_all_pass(lines, "--threads 1 -- -i 1")
    assert [record["allowed"] for record in records] == [[]] * len(twins) + [
        [MISTAKES[one.mistake].allowance] for one in allowed
    ]


def test_the_manual_gives_their_number():
    text = " ".join((ROOT / "docs/verification.md").read_text().split())
    assert f"**{len(every_mutation())} mutants**, from {len(MISTAKES)} kinds of mistake" in text
