"""Tells a call from the echo with which the driver begins its output."""

import re
from collections import Counter

from mdriver.logs.forms import Form, Found

_ECHO = re.compile(r"(?:(?:\[[^]]*]:?|\d[\d:.TZ-]*|#\d+) ?)*MIOpenDriver:? ")  # behind a rank or a time
_MOST_AWAITED = 1024


class Echoes:
    def __init__(self) -> None:
        self._awaited: Counter[str] = Counter()  # calls may run side by side

    def is_echo(self, found: Found, line: str) -> bool:
        """Of an earlier call. An echo without one stands for that call."""
        if found.form in (Form.LOGGED, Form.OTHER) or found.counted:
            return False
        words = re.sub(r"""['"\\]| -t 1\b""", "", found.text)  # IREE's driver echoes a bare command without that flag
        if line.endswith(found.text) and (not found.before or _ECHO.fullmatch(found.before)):
            if awaited := self._awaited[words] > 0:
                self._awaited[words] -= 1
            return awaited
        if len(self._awaited) >= _MOST_AWAITED:
            self._awaited.clear()
        self._awaited[words] += 1
        return False
