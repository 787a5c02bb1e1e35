"""MIOpen's environment variables, as one command sees them. docs/environment.md lists those that mdriver honours."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from mdriver.base.errors import UsageError

_TRUE = ("1", "on", "yes", "true", "enable", "enabled")
_FALSE = ("0", "off", "no", "false", "disable", "disabled")


class Tolerated(ValueError):
    """A bad value with which MIOpen carries on."""


class Environment:
    """The process's variables, under the `settings` that a file has in front of the command."""

    def __init__(self, settings: Mapping[str, str] = {}) -> None:
        self.settings = dict(settings)
        self.asked: set[str] = set()  # the names that were looked up, set or not
        self.notes: list[str] = []

    def text(self, name: str) -> str:
        """Empty if it is not set."""
        return self.settings.get(name, os.environ.get(name, "")).strip()

    def get(self, name: str, read: Callable[[str], Any], default: Any = None) -> Any:
        """`read` raises ValueError with what the value must be."""
        self.asked.add(name)
        try:
            return read(text) if (text := self.text(name)) else default
        except Tolerated as error:
            self.note(f"{name} is ignored, as it should be {error.args[0]}")
            return default
        except ValueError as error:
            raise UsageError(f"{name} must be {error.args[0]}, not {text!r}") from error

    def note(self, sentence: str) -> None:
        if (line := f"Note: {sentence}.") not in self.notes:
            self.notes.append(line)


def with_variables(variables: Mapping[str, str], command: str) -> str:
    """In front of it, as a shell takes them."""
    return " ".join([*(f"{name}={shlex.quote(value)}" for name, value in sorted(variables.items())), command])


def boolean(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError("1 or 0, or a word such as on, off, true or false")
    return text.lower() in _TRUE


def is_off(text: str) -> bool:
    return text.lower() in _FALSE


def number(high: int = 2**63 - 1) -> Callable[[str], int]:
    """MIOpen refuses no text where it wants a plain number."""

    def read(text: str) -> int:
        if found := re.fullmatch(r"\+?([0-9]{1,19})|0[xX]([0-9a-fA-F]{1,16})", text):
            value = int(found[1]) if found[1] else int(found[2], 16)
            if value <= high:
                return value
        raise Tolerated(f"a whole number from 0 to {high}")

    return read


def named_number(**numbers: int) -> Callable[[str], int]:
    """One of the names in any letter case, or its number. MIOpen refuses another word, but not another number."""

    def read(text: str) -> int:
        for name, number in numbers.items():
            if text.upper() == name or text.lstrip("+0") == str(number):
                return number
        kind = Tolerated if re.match(r"[+-]?[0-9]", text) else ValueError
        raise kind(f"one of {', '.join(f'{number} {name}' for name, number in numbers.items())}")

    return read
