"""The original's environment variables. An empty one counts as unset, and a bad value is refused."""

import os
from typing import Any

from mdriver.base.errors import UsageError
from mdriver.core.flags import Reader

_TRUE = ("1", "on", "yes", "true", "enable", "enabled")
_FALSE = ("0", "off", "no", "false", "disable", "disabled")


def variable(name: str, read: Reader, default: Any = None) -> Any:
    text = os.environ.get(name, "").strip()
    try:
        return read(text) if text else default
    except ValueError as error:
        raise UsageError(f"{name} must be {error.args[0]}, not {text!r}") from error


def boolean(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError("1 or 0, or a word such as on, off, true or false")
    return text.lower() in _TRUE


def named_number(**numbers: int) -> Reader:
    """One of the names in any letter case, or its number."""

    def read(text: str) -> int:
        for name, number in numbers.items():
            if text.upper() in (name, str(number)):
                return number
        raise ValueError(f"one of {', '.join(f'{number} {name}' for name, number in numbers.items())}")

    return read
