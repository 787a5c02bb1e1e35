"""The file: a summary, each part for a reader, and then the records for `mdriver report`."""

from collections.abc import Iterator

from mdriver import __version__
from mdriver.base.notes import placed_once
from mdriver.checkup.findings import Findings, Part
from mdriver.report.as_markdown import sections
from mdriver.report.contents import Report
from mdriver.report.markdown import code_block
from mdriver.results.checkup_file import RECORDS_HEADING, TITLE


def render(findings: Findings) -> str:
    versions = {"mdriver": __version__}
    for record in findings.records:
        versions |= record.versions
    blocks = [TITLE, code_block("\n".join(findings.summary))]
    blocks += ["## Versions", code_block("\n".join(f"{name}: {version}" for name, version in versions.items()))]
    blocks += [block for part in findings.parts for block in _blocks(part)]
    blocks += [RECORDS_HEADING, "`mdriver report` and `mdriver compare` read these from this very file."]
    blocks += ["\n".join(["```json", *(record.to_json() for record in findings.records), "```"])]
    return "\n\n".join(blocks) + "\n"


def _blocks(part: Part) -> Iterator[str]:
    yield f"## {part.title}"
    if lines := [*part.output, *part.remarks]:
        yield code_block("\n".join(lines))
    if part.records:
        yield from sections(Report(part.records, (), ()), heading="###")
    lists = {
        "Notes": list(placed_once((record.source, note) for record in part.records for note in record.notes)),
        "Left out": [f"{record.label} ({record.pass_name}): {record.message}" for record in part.left_out],
    }
    for title, items in lists.items():
        if items:
            yield f"### {title}"
            yield code_block("\n".join(items))
