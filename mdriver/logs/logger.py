"""Reads a line of MIOpen's logger, by what its op declares: whether it is whole, and what it needs repaired."""

from collections.abc import Sequence
from dataclasses import replace

from mdriver.core.flags import last_value, pairs_of
from mdriver.core.log_form import Logged, cut_off
from mdriver.core.op import Op
from mdriver.logs.line import Line
from mdriver.ops import all_ops, ops_by_base_arg

_DIRECTION = ("-F", "--forw")


def with_base_arg(words: Sequence[str]) -> list[str]:
    """The logger leaves it out of some lines."""
    return next(filter(None, (op.log_form.with_base_arg(words) for op in all_ops())), list(words))


def repaired(op: Op, words: Sequence[str], function: str) -> tuple[str, tuple[str, ...]]:
    """The command, and what was done to it. `function` is in the line's prefix. Raises if the line was cut off."""
    words, rewrites = op.log_form.rewritten(words)
    pairs = pairs_of(words[1:])
    if foreign := next((flag for flag, _ in pairs if not flag.startswith("-")), None):
        raise cut_off(f"{foreign!r} stands where a flag is due")
    if len(words) % 2 == 0:
        raise cut_off(f"it ends with {words[-1]}")
    if not pairs:
        raise cut_off("it lacks its flags")
    line = Logged(words[0], pairs, function, names_direction=last_value(pairs, *_DIRECTION) is not None)
    notes = [*rewrites, *_direction_from_prefix(op, line)]
    present = [op.flags.by_token(token) for token, _ in line.pairs]
    usual = f"{op.log_form.usual_flags} {op.log_form.further_flags(line)}".split()
    if missing := [token for token in usual if op.flags.by_token(token) not in present]:
        raise cut_off(f"it lacks {' '.join(missing)}")
    notes += [note for repair in op.log_form.repairs for note in repair(line)]
    return str(line), tuple(notes)


def for_our_kernels(line: Line) -> Line:
    """Without what a log has that only MIOpen could follow."""
    if line.fault or not line.logged:
        return line
    base_arg, *words = line.text.split()
    op, logged = ops_by_base_arg().get(base_arg), Logged(base_arg, pairs_of(words), "", names_direction=True)
    if not op or str(logged) != line.text or not (notes := tuple(op.log_form.for_our_kernels(logged))):
        return line
    return replace(line, text=str(logged), repairs=line.repairs + notes)


def _direction_from_prefix(op: Op, line: Logged) -> list[str]:
    if line.has_oldest_prefix and not line.names_direction:
        for one in op.passes:
            if one.function and one.function in line.function:
                line.add(one.selected_by)
                return [f"only the prefix {line.function} gives the direction; added {one.selected_by}"]
    return []
