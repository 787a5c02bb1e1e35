"""JUnit XML, with a test case for each row and each doubt. It has failures exactly if `compare` exits 1."""

from collections import Counter
from collections.abc import Iterator, Mapping

from mdriver.report import junit
from mdriver.report.contents import explanation
from mdriver.results import comparison_table
from mdriver.results.change import Verdict
from mdriver.results.comparison import Comparison, Objection, Pair

_GROUP = "mdriver.compare"
_NOT_COMPARED = (Verdict.MISSING, Verdict.UNCLEAR, Verdict.UNTIMED, Verdict.NO_RESULT)


def render(comparison: Comparison) -> str:
    failing = {id(pair) for one in comparison.objections if not one.is_allowed for pair in one.pairs}
    rows = zip(_names(comparison), comparison.pairs, comparison_table.rows(comparison), strict=True)
    cases = [_case(name, pair, row, id(pair) in failing) for name, pair, row in rows]
    cases += [_doubt(objection) for objection in comparison.objections if not objection.pairs]
    return junit.document("mdriver compare", cases, list(comparison_table.devices(comparison)))


def _names(comparison: Comparison) -> Iterator[str]:
    records = [pair.record for pair in comparison.pairs]
    rivals = Counter((record.label, record.pass_name) for record in records)
    return junit.unique(
        junit.case_name(one.label, one.pass_name, one.solver if rivals[one.label, one.pass_name] > 1 else None)
        for one in records
    )


def _case(name: str, pair: Pair, row: Mapping[str, str], fails: bool) -> junit.Case:
    output = "\n".join(f"{heading}: {text}" for heading, text in row.items() if text)
    figures = f"{row['change']}, from {row['old ms']} to {row['new ms']} ms; " * bool(pair.change)
    return junit.Case(
        f"{_GROUP}.{pair.record.op or 'commands'}",
        name,
        pair.new.time_ms if pair.new else None,
        outcome="failure" if fails else "skipped" if pair.verdict in _NOT_COMPARED else None,
        kind=pair.verdict.value,
        message=f"{pair.verdict}: {figures}{row['status'] if pair.new else 'only a baseline has it'}",
        details="\n".join(filter(None, (output, explanation(pair.record) if pair.new else None))),
        output=output,
    )


def _doubt(objection: Objection) -> junit.Case:
    outcome = "skipped" if objection.is_allowed else "failure"
    return junit.Case(_GROUP, objection.text, None, outcome, "doubt", objection.text, str(objection), str(objection))
