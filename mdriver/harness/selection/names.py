"""How a variant is written on a command line, and which plan such a name means."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mdriver.base.errors import UsageError, abridged, suggest
from mdriver.core.plan import Plan
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver
from mdriver.runtime.device import DeviceInfo

_MOST_LISTED = 3  # in a message


def variant_name(variant: Mapping[str, Any]) -> str:
    """As in `threads=256,tile=64x64`, or as JSON if that could not be read back."""
    pairs = _as_texts(variant).items()
    plain = pairs and all(re.fullmatch(r"[\w.+-]*", text) for pair in pairs for text in pair)
    return ",".join(map("=".join, pairs)) if plain else json.dumps(dict(variant), separators=(",", ":"))


def named_plan(
    problem: Problem, device: DeviceInfo, solvers: Sequence[Solver[Any]], text: str
) -> tuple[Solver[Any], Plan]:
    """Some of a variant's keys will do, if no other variant has their values."""
    asked = _read(text)
    offered = {
        (solver.name, variant_name(plan.variant)): (solver, plan)
        for solver in solvers
        for plan in (*solver.shortlist(problem, device), *solver.plans(problem, device))
    }
    texts = {name: _as_texts(plan.variant) for name, (_, plan) in offered.items()}
    fitting = [name for name in offered if asked.items() <= texts[name].items()]
    if len(fitting := [name for name in fitting if asked == texts[name]] or fitting) == 1:
        return offered[fitting[0]]

    owners = " or ".join(dict.fromkeys(solver for solver, _ in fitting or offered))
    if not any(texts.values()):
        raise UsageError(f"--variant: {owners} has no variants")
    if len({solver for solver, _ in fitting}) > 1:
        raise UsageError(f"--variant: {text} fits {owners}: name one with --solver")
    keys = {key for own in texts.values() for key in own}
    hint = next((suggest(key, keys) for key in asked if key not in keys), "") or "; --list-variants shows all"
    names = [variant for _, variant in fitting or offered]
    some = abridged(names, _MOST_LISTED, " and ")
    found = f"fits several variants of {owners}:" if fitting else f"is no variant of {owners}, which offers"
    raise UsageError(f"--variant: for {problem.pass_name}, {text} {found} {some}{hint}")


def _as_texts(variant: Mapping[str, Any]) -> dict[str, str]:
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in variant.items()}


def _read(text: str) -> dict[str, str]:
    try:
        if text.lstrip().startswith("{"):
            return _as_texts(json.loads(text))
        return {key.strip(): value.strip() for key, value in (pair.split("=") for pair in text.split(","))}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--variant must be KEY=VALUE,... or a record's variant in JSON, not {text!r}") from error
