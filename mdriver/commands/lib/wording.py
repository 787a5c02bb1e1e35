"""The lines of the original's smaller ops, which differ only in their words."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.core.flags import TIME, Values
from mdriver.core.problem import Problem
from mdriver.harness.record import Check, Record


class Verdict(NamedTuple):
    """Both may have {direction}, {threads}, {rms}, {limit} and {position}. `failed` has {figure} too."""

    passed: str
    failed: str


def usual_verdict(name: str) -> Verdict:
    title = f"{{direction}} {name}"
    return Verdict(f"{title} Verifies OK on CPU reference ({{rms:g}} < {{limit:g}})", f"{title} FAILED: {{figure}}")


def worded(
    title: str,
    verdict: Verdict,
    by_output: Mapping[str, Verdict] = {},
    figure: Callable[[float], str] = lines.six_digits,
) -> Command[Any]:
    """`title` is that of the times. Outputs that are not in `by_output` share one `verdict`."""

    def timing_lines(problem: Problem, record: Record, flags: Values) -> list[str]:
        filled = title.format(direction=text.direction(record))
        return lines.times(record, filled, filled, figure) if flags[TIME.long] else []

    def verdict_lines(problem: Problem, record: Record, flags: Values) -> Iterator[str]:
        words = {"direction": text.direction(record), "threads": lines.threading(flags.get("mt", 0))}

        def of(check: Check) -> dict[str, object]:
            strides = next(tensor.strides for tensor in problem.tensors if tensor.name == check.name)
            position = sum(index * stride for index, stride in zip(check.worst.index, strides, strict=False))
            return {**words, "rms": check.rms, "limit": check.rms_limit, "position": position}

        def failed(check: Check | None, cause: str) -> str:
            if check is None:
                return verdict.failed.format(figure=cause, **words)
            return by_output.get(check.name, verdict).failed.format(figure=cause, **of(check))

        def passed() -> str:
            firsts: dict[str, Check] = {}
            for check in record.checks:
                firsts.setdefault(by_output.get(check.name, verdict).passed, check)
            return "\n".join(line.format(**of(check)) for line, check in firsts.items())

        return (line for some in lines.verdict(record, passed, failed) for line in some.splitlines())

    return Command(timing_lines, verdict_lines)


def usual_command(name: str) -> Command[Any]:
    return worded(f"{{direction}} {name}", usual_verdict(name))
