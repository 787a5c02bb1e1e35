"""Takes the host's name, the user's name and the home folder out of texts and records.

A name that mdriver's own text also has, such as `gpu` or `conv`, goes only where it stands as a name.
"""

import contextlib
import dataclasses
import enum
import os
import pwd
import re
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mdriver.base.digests import PACKAGE
from mdriver.harness.record import Record

# Until the end, each stands as a character of private use, in which no further name can be found.
_HOST, _USER, _HOME, _PACKAGE = "\ue000\ue001\ue002\ue003"
_SHOWN = str.maketrans({_HOST: "<host>", _USER: "<user>", _HOME: "~", _PACKAGE: "<mdriver>"})
_DOMAIN = r"(?:\.[a-z0-9-]+)*"
_OTHERS_WORDS = "admin centos debian fedora generic instinct radeon ubuntu"  # as in a compiler's or a kernel's version
_SHORTEST_WITHIN_WORDS = 4
_LONGEST_NUMBER = 7  # a name of more digits, such as a container's, is taken for no figure
_WHERE_NAMES_STAND = re.compile(
    r"""(?<![^\s=]) [^\s=]* [/@] \S*    # a path or an address
    | (?<==) \S+    # a variable's value
    | (?: (?<=user) | (?<=host) | (?<=node) | (?<=name) | (?<=login) ) :? [ ] \S+    # the word after one of these
    | (?<!\S) [\w.-]+ (?= :\w+\.\w+:\d )    # in MIOpen's errors, the host in front of the file and line
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PUBLIC_PATH = re.compile(rf"\W*(?:{_PACKAGE}|/opt/rocm[-.0-9]*|/dev/kfd|/dev/dri)(?:/[^:]*)?(?::\d+)*\W*")
_HOLDER_OF_THE_LOCK = re.compile(r"(?<=held by )process \d+.*")  # with a command line, which may be anyone's
_OF_THE_LISTS_OR_THE_DEVICE = ("command", "source", "device", "arch", "started")


class Anonymiser:
    def __init__(self) -> None:
        homes, users = _homes_and_users()
        folders = dict.fromkeys(homes, _HOME) | dict.fromkeys((str(PACKAGE), str(PACKAGE.resolve())), _PACKAGE)
        self._anywhere = [
            (re.compile(rf"(?<![\w./-]){re.escape(folder)}(?![\w-]|\.\w)"), folders[folder])
            for folder in _longest_first(folders)
        ]
        self._as_a_name: list[tuple[re.Pattern[str], str]] = []
        names, own_text = dict.fromkeys(users, _USER) | dict.fromkeys(_hosts(), _HOST), _own_text()
        for name in _longest_first(names):
            domain = _DOMAIN if names[name] == _HOST else ""
            within_words = re.compile(re.escape(name) + domain, re.IGNORECASE)
            word = re.compile(rf"(?<![a-z0-9]){re.escape(name)}(?![0-9]*[a-z]){domain}", re.IGNORECASE)
            is_known = name.lower() in own_text
            if (name.isdigit() and len(name) <= _LONGEST_NUMBER) or (is_known and word.search(own_text)):
                self._as_a_name.append((word, names[name]))
            else:
                is_unmistakable = len(name) >= _SHORTEST_WITHIN_WORDS and not is_known
                self._anywhere.append((within_words if is_unmistakable else word, names[name]))

    def text(self, text: str) -> str:
        text = _HOLDER_OF_THE_LOCK.sub("another process", text)
        for pattern, mark in self._anywhere:
            text = pattern.sub(mark, text)
        return _WHERE_NAMES_STAND.sub(self._without_common_names, text).translate(_SHOWN)

    def record(self, record: Record) -> Record:
        kept = {name: getattr(record, name) for name in _OF_THE_LISTS_OR_THE_DEVICE}
        exported = {self.text(name): self.text(f"={value}")[1:] for name, value in record.exported.items()}
        anonymous: Record = dataclasses.replace(self._value(record), **kept, exported=exported, node=None)
        return anonymous

    def _without_common_names(self, found: re.Match[str]) -> str:
        text = found[0]
        for pattern, mark in () if _PUBLIC_PATH.fullmatch(text) else self._as_a_name:
            text = pattern.sub(mark, text)
        return text

    def _value(self, value: Any) -> Any:
        if isinstance(value, str) and not isinstance(value, enum.Enum):
            return self.text(value)
        if isinstance(value, dict):
            return {self._value(key): self._value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._value, value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **{name: self._value(item) for name, item in vars(value).items()})
        return value


def _homes_and_users() -> tuple[set[str], set[str]]:
    homes, users = _variables("HOME"), _variables("USER", "LOGNAME", "SUDO_USER")
    with contextlib.suppress(KeyError):  # as in a container, a user may have no entry
        entry = pwd.getpwuid(os.getuid())
        homes, users = [*homes, entry.pw_dir], [*users, entry.pw_name]
    paths = {path for home in homes if home.startswith("/") for path in (Path(home), Path(os.path.realpath(home)))}
    users += [path.name for path in paths if len(path.parts) > 2]
    users += [user.rpartition("\\")[2].partition("@")[0] for user in users]  # without a domain
    return {str(path) for path in paths if path.name}, set(filter(None, users))


def _hosts() -> set[str]:
    hosts = [socket.gethostname(), *_variables("HOSTNAME", "SLURMD_NODENAME", "SLURM_SUBMIT_HOST")]
    return {name for host in hosts for name in (host, host.partition(".")[0])} - {""}


def _variables(*names: str) -> list[str]:
    return [os.environ[name] for name in names if os.environ.get(name)]


def _own_text() -> str:
    files = (file for file in PACKAGE.rglob("*") if file.suffix in (".py", ".hip"))
    return " ".join([_OTHERS_WORDS, *(file.read_text(errors="replace") for file in files)]).lower()


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(texts, key=lambda text: (-len(text), text))
