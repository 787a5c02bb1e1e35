"""Commands that a program or a script holds in strings, and may build from parts."""

import functools
import re

from mdriver.base.errors import UsageError

_LIST = re.compile(r"""(?P<words>river(?:\.exe)?(?:["'], ?["'][^\s"']+)+)(?P<quote>["'])(?P<more>,(?! ?[])]))?""")
_QUOTED_LIST = re.compile(r"'(\['[^][]*'])'")  # as Python's CalledProcessError has it
_BETWEEN_WORDS = re.compile(r"""["'], ?["']""")
_BETWEEN_PARTS = re.compile(r""" ?(["']) ?\+ ?f?\1 ?(?=--?[A-Za-z])""")
_OPERATION = re.compile(
    r"""\)?(?:\.split\(\))? ?(?:[+%] ?[\w"'([*]|\+$|\.(?:format|replace)\(|, ?f?["'] ?--?[A-Za-z])"""
)
_ASSIGNED = re.compile(r"""(?:^| )(?P<alias>alias )?(?P<name>\w+) ?[:?]?= ?(?:[(["']|f["']|\S*river)""")
_FEEDER = re.compile(r"(?<![\w-])(?:xargs|parallel) [^;&|]*$")


def joined(line: str) -> str:
    """With a list of words, or literal parts of a command, made into one string."""
    if "'" not in line and '"' not in line:
        return line
    line = _QUOTED_LIST.sub(r"\1", line)
    line = _LIST.sub(lambda one: _BETWEEN_WORDS.sub(" ", one["words"]) + one["quote"] + " +" * bool(one["more"]), line)
    return _BETWEEN_PARTS.sub(" ", line)


def is_operated_on(after_the_string: str) -> bool:
    return bool(_OPERATION.match(after_the_string))


def gets_more_words(before: str, text: bytes) -> bool:
    """Whether the command behind `before` gets them from xargs, or from wherever `text` uses its variable."""
    if _FEEDER.search(before):
        return True
    return any(one["alias"] or _is_extended(one["name"], text) for one in _ASSIGNED.finditer(before))


@functools.lru_cache(maxsize=16)
def _is_extended(name: str, text: bytes) -> bool:
    expanded = rf"""(?:\$[{{(]?|[{{%]){name}(?:\[.])?[}})%]?["']?[ \t]+(?:["']?(?:-+[A-Za-z]|[${{%])|\\)"""
    added_to = rf"""\b{name}(?:\.split\(\))?(?: ?\+|\.(?:append|extend|format|replace)\()"""
    return bool(re.search(f"{expanded}|{added_to}".encode(), text))


def built_from_parts() -> UsageError:
    return UsageError(
        "this command gets more words from elsewhere; give the output of a run, or the trace of `bash -x SCRIPT 2>&1`"
    )
