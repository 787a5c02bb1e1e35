"""Command lines, and the problems that they stand for."""

from mdriver.commands.lib.request import read_request
from tests.support import ROOT

LOGGED = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver"  # a prefix of MIOpen's logger


def config_lines(name):
    return [line for line in (ROOT / "configs" / name).read_text().splitlines() if line and line[0] != "#"]


def in_every_type(*lines):
    """Each line has {} in place of its base argument's suffix."""
    return [line.format(suffix) for line in lines for suffix in ("", "fp16", "bfp16")]


def problems_of(line):
    return read_request(line.split()).problems


def problem_of(line):
    (problem,) = problems_of(line)
    return problem


def distinct(lines):
    """A batch runs each problem once, however it is spelt."""
    return list({problems_of(line): line for line in reversed(lines)}.values())[::-1]


def by_problem(meanings):
    """For each pass of each line, what the line means: a reference that is told so need not trust the parser."""
    return {problem: meaning for line, meaning in meanings.items() for problem in problems_of(line)}
