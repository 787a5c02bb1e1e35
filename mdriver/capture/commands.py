"""Turns calls into counted commands, and keeps count of those that no command expresses."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mdriver.base.errors import MdriverError
from mdriver.capture.calls import Call, Inexpressible, Tensor
from mdriver.capture.operators import is_idle, plain, translators
from mdriver.ops import find_op

_LONGEST_NAME = 200


@dataclass
class Counted:
    calls: int = 0
    modules: dict[str, None] = field(default_factory=dict)  # in the order of their first calls


class Commands:
    def __init__(self, calls: Iterable[Call]) -> None:
        self.found: dict[str, Counted] = {}
        self._unexpressed: Counter[str] = Counter()
        self._total = 0
        for call in calls:
            if not (is_idle(call.operator) or _is_trivial(call)):
                self._add(call)

    def _add(self, call: Call) -> None:
        try:
            commands = _commands_of(call)
        except Inexpressible as error:
            self._unexpressed[_as_a_name(plain(call.operator)) + f" ({error})" * bool(str(error))] += call.calls
            self._total += call.calls
            return
        self._total += call.calls * bool(commands)
        for command in commands:
            counted = self.found.setdefault(command, Counted())
            counted.calls += call.calls
            counted.modules |= {_as_a_name(call.module): None} if call.module else {}

    def unexpressed(self) -> Iterator[str]:
        """Lines for people, the most frequent operator first."""
        if not (left_out := self._unexpressed.total()):
            yield f"Every one of the {self._total:,} calls has its command."
            return
        yield f"Operators without a command, {left_out / self._total:.1%} of {self._total:,} calls:"
        for name, count in self._unexpressed.most_common():
            yield f"{count / self._total:7.1%} {count:7}  {name}"


def _is_trivial(call: Call) -> bool:
    """On an empty tensor, or on single numbers such as a counter of steps."""
    tensors = [argument for argument in call.arguments or () if isinstance(argument, Tensor)]
    return bool(tensors) and (not tensors[0].elements or not any(tensor.shape for tensor in tensors))


def _commands_of(call: Call) -> list[str]:
    if not (translate := translators().get(plain(call.operator))):
        raise Inexpressible
    if call.arguments is None:
        raise Inexpressible("its arguments")
    try:
        return list(map(_canonical, translate(*call.arguments)))
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        raise Inexpressible("another form") from error  # an overload, or another release's schema


@functools.lru_cache(1 << 16)
def _canonical(command: str) -> str:
    """Raises unless it is valid. Of a pass with its bias, the bias's command runs both."""
    base_arg, *words = command.split()
    if not ((op := find_op(base_arg)) and base_arg in op.base_args):
        raise Inexpressible("its type")
    try:
        return op.parse(base_arg, op.flags.read(words, {})[0]).problems[-1].command
    except MdriverError as error:
        raise Inexpressible(f"beyond {op.name}'s limits") from error


def _as_a_name(text: str) -> str:
    """It goes into a command file's comment."""
    return re.sub(r"[^\w.-]", "_", text[:_LONGEST_NAME])
