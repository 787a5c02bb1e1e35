"""One JSON object, for scripts. docs/history.md lists its fields."""

import json

from mdriver.results.history.trends import Finding, History, Trend


def render(history: History) -> str:
    runs = [{**run._asdict(), "started": run.started and run.started.isoformat()} for run in history.runs]
    problems = [_problem(history, trend) for trend in history.trends]
    return json.dumps({"format": 1, "threshold": history.threshold, "runs": runs, "problems": problems}) + "\n"


def _problem(history: History, trend: Trend) -> dict[str, object]:
    times = trend.times
    return {
        "command": trend.problem.command,
        "pass": trend.problem.pass_name,
        "among": trend.problem.among or None,
        "state": trend.state,
        "ratio": trend.ratio,
        "noise": trend.noise,
        "findings": [_finding(history, finding) for finding in trend.findings],
        "times_ms": [times.get(run) for run in range(len(history.runs))],
    }


def _finding(history: History, finding: Finding) -> dict[str, object]:
    return {**finding._asdict(), "file": history.runs[finding.run].file, "ratio": finding.ratio}
