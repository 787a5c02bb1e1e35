"""Tells a call from the echo with which the driver begins its output."""

import re
from collections import defaultdict

from mdriver.logs.forms import Form, Found

_ECHO = re.compile(r"(?:(?:\[[^]]*]:?|\d[\d:.TZ-]*|#\d+) )*(?:\[[^]]*]:?)?MIOpenDriver:? ")  # behind a rank or a time
_MOST_AWAITED = 1024


class Echoes:
    def __init__(self) -> None:
        self._awaited: dict[str, list[Found]] = defaultdict(list)  # calls may run side by side

    def without_echo(self, found: Found, line: str) -> Found | None:
        """None for the echo of an earlier call. An echo without one stands for its call."""
        if found.form in (Form.LOGGED, Form.OTHER) or found.counted:
            return found
        words = re.sub(r"""['"\\]| -t 1\b""", "", found.text)  # IREE's driver echoes a bare command without that flag
        if line != found.before + found.text or (found.before and not _ECHO.fullmatch(found.before)):
            if len(self._awaited) >= _MOST_AWAITED:
                self._awaited.clear()
            self._awaited[words] = [*self._awaited[words][-_MOST_AWAITED:], found]
        elif calls := self._awaited.get(words):
            return None if calls.pop().form is Form.EMBEDDED else found._replace(form=Form.REPEATED)
        return found
