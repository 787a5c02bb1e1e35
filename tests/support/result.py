"""How a command ended, and what tests ask of that."""

import json
import re
from dataclasses import dataclass

MS, NUMBER = r"\d+\.\d{6}", r"[\d.e+-]+"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def records(self):
        return [json.loads(line) for line in self.lines]

    def assert_passed(self):
        assert (self.code, self.err) == (0, ""), self.out
        assert not any(word in self.out for word in ("error", "Error", "failed", "FAILED"))
        return self

    def assert_refused(self, code, *causes):
        assert self.code == code, self.out + self.err
        assert self.err.startswith("Error: ") and self.err.count("\n") == 1, self.err
        for cause in causes:
            assert cause in self.err
        return self

    def assert_lines(self, *patterns):
        """Each pattern matches a whole line, and in this order."""
        rest = iter(self.lines)
        for pattern in patterns:
            assert any(re.fullmatch(pattern, line) for line in rest), f"{pattern}\n{self.out}{self.err}"
        return self


def assert_each_matches(lines, patterns):
    assert len(lines) == len(patterns), lines
    for line, pattern in zip(lines, patterns, strict=True):
        assert re.fullmatch(pattern, line), (line, pattern)


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
