"""When a line goes on in the next one.

It does if it says so, with the mark of sh, cmd or PowerShell, or if the two make sense only together: the next line
begins with a flag, or this one ends where a word is due. Comments and empty lines between them do not count, and
neither does a prefix that both have.
"""

import functools
import re
from typing import NamedTuple

from mdriver.commands.lib.options import VALUE_COUNTS
from mdriver.ops import ops_by_base_arg

UNFINISHED = " \\"  # ends a line whose rest is missing
_MOST_LINES, _LONGEST_PREFIX = 200, 200

_BLANK, _HASH = b" #"  # as numbers, which `in` finds far quicker

_SPACE = r"(?:[ \t]|\xc2\xa0)"
_DASH = r"(?:--?|-?\xe2\x80[\x90-\x95]-?|\xe2\x88\x92)"  # or what a web page makes of it
_NAME = r"(?:[A-Za-z]\w*(?:-[a-z]{3,})?|[!@#$%^&~_]|[1-8](?= ))"
_FLAG = rf"'?{_DASH}{_NAME}'?(?=[\s=`]|\xc2\xa0|$)"
_CUT_WORD = r"(?:[\d.,x_]\w*|b?fp\d+|int8) "  # the rest of a word, where a terminal wrapped the line
_GAP = rf"(?:{_SPACE}*(?:#(?!\d)[^\n]*)?\n){{0,20}}"
# What a prompt, a quotation, a diff, a launcher or a CI job puts ahead of each line.
_MARGIN = rf"(?:{_SPACE}|[>+]|(?:-|\.\.\.|More\?|#\d+ [\d.]+|\d[\d:.T-]{{7,}}Z?|\d{{1,6}}:)(?= )|\[[^]\n]{{1,40}}]:?)*"


def _pattern(text: str) -> re.Pattern[bytes]:
    return re.compile(text.encode())


_FLAGS_FOLLOW = _pattern(rf"""{_GAP}{_MARGIN}(?:(?:\+ )?f?(?P<quote>["']) ?)??(?=(?:{_CUT_WORD})?{_FLAG})""")
_NEXT_LINE = _pattern(rf"(?P<gap>{_GAP}){_MARGIN}(?=(?P<word>[^\s`]+)(?P<alone>{_SPACE}+{_FLAG}|[ \t`\\^]*\n|`)?)")
_NOTHING_FOLLOWS = _pattern(rf"{_GAP}\Z")
_COMMENT, _COMMENT_LINES = _pattern(r"[ \t]#(?:[ \tA-Za-z].*)?$"), _pattern(r"(?:[ \t]*#(?!\d)[^\n]*\n)*")
_MARK = _pattern(rf"(?:\\|(?<!-)\^| `){_SPACE}*$")
_HAS_FLAG, _WHOLE_FLAG = _pattern(_SPACE + _FLAG), _pattern(_FLAG)
_ONLY_SETTINGS = _pattern(rf"""(?:.*\s\+ |{_MARGIN})(?:[A-Z][A-Z0-9_]*=(?:'[^']*'|"[^"]*"|[^\s'"])*(?:\s+|$))+""")
# It ends as no plain word does, or `sudo -u` would go on from a command behind `sudo`.
_PREFIX = _pattern(r"[ \t]*(?:(?!-+[A-Za-z])\S+[ \t]+){0,20}(?:\d[\d:.,T-]*Z? |(?!-+[A-Za-z])\S*(?:[|)\]>:\t-]|  ))")
_REDIRECTION = _pattern(r"[ \t]*>>?[ \t]*(?P<file>[^\s>]+)[ \t]*(?:\n|\d?[>|&;#])")


class _Joint(NamedTuple):
    head: bytes  # what stays of the line
    start: int  # where in the text it goes on


def line_from(text: bytes, start: int, name_at: int) -> tuple[bytes, int]:
    """With its continuations joined on, and where the next line starts. Its prefix ends before `name_at`."""
    end = text.find(b"\n", start) + 1
    line = text[start : end - 1]
    is_logged = line.find(b"Command [") >= 0  # and so was written whole, whatever prefix it got later
    is_plain = is_logged and line[-2] == _BLANK and line[-1] in b"0123456789" and _HASH not in line
    if is_plain and (text.startswith(b"MIOpen", end) or not _FLAGS_FOLLOW.match(text, end)):
        return line, end  # as most lines of a log do, which are spared the rest
    found = name_at < end and not is_logged and _PREFIX.match(text, start, min(name_at, start + _LONGEST_PREFIX))
    prefix = found[0] if found else b""
    for _ in range(_MOST_LINES):
        if not (joint := _joint(line, text, _behind(prefix, text, end))):
            return line, end
        if is_at_end(text, end):
            return joint.head + UNFINISHED.encode(), len(text)
        end = text.find(b"\n", joint.start) + 1 or len(text)
        line = joint.head + b" " + text[joint.start : end - 1]
    return line + UNFINISHED.encode(), end


def _behind(prefix: bytes, text: bytes, start: int) -> int:
    """Skips as much of a line as is like `prefix`."""
    alike = prefix and _like(re.sub(rb"\d+", b"0", prefix)).match(text, start)
    shared = alike and _PREFIX.match(text, start, alike.end())
    return shared.end() if shared else start


@functools.lru_cache(maxsize=64)
def _like(prefix: bytes) -> re.Pattern[bytes]:
    """Its words, or the first few, with any numbers and spaces. grep puts a dash for a colon on further lines."""
    loose = {b"0": rb"\d+", b":": b"[:-]", b"-": b"[:-]"}
    words = [b"".join(loose.get(c) or re.escape(c) for c in re.findall(b".", word)) for word in prefix.split()]
    return re.compile(rb"[ \t]*" + b"".join(rb"(?:%s[ \t]*" % word for word in words) + b")?" * len(words))


def is_at_end(text: bytes, position: int) -> bool:
    """Whether no line follows that could be a continuation."""
    return bool(_NOTHING_FOLLOWS.match(text, position))


def _joint(line: bytes, text: bytes, end: int) -> _Joint | None:
    head = _COMMENT.sub(b"", line).rstrip()
    closes_a_code_span = head.endswith(b"`") and head.count(b"`") > 1
    if mark := None if closes_a_code_span else _MARK.search(head):
        head = head[: mark.start()].rstrip()
    last = b"".join(head.rsplit(None, 1)[-1:])
    flags, following = _FLAGS_FOLLOW.match(text, end), _NEXT_LINE.match(text, end)
    if flags and (mark or last.decode() in ops_by_base_arg() or _HAS_FLAG.search(head)):
        if not flags["quote"]:
            return _Joint(head, flags.end())
        if (string := head.rstrip(b" +")).endswith(flags["quote"]):  # in a program, and in parts
            return _Joint(string[:-1], flags.end())
    if following and (_is_due(last, following) or (b"MIOPEN_" in head and _ONLY_SETTINGS.fullmatch(head))):
        return _Joint(head, following.end())
    return _Joint(head, _after_mark(text, end)) if mark else None


def _is_due(last: bytes, following: re.Match[bytes]) -> bool:
    """Whether the next line begins with the base argument or the value that must follow the word `last`."""
    is_mode = following["word"] == b"conv" and last in (b"-m", b"--mode")  # which is a base argument too
    if following["word"].decode() in ops_by_base_arg() and not is_mode:
        return last.removesuffix(b".exe").endswith(b"river")
    return bool(following["alone"] and _WHOLE_FLAG.fullmatch(last) and VALUE_COUNTS.get(last.decode(), 1))


def _after_mark(text: bytes, end: int) -> int:
    """As a shell reads on: an empty line ends the command, and `> FILE` is no prompt."""
    comments = _COMMENT_LINES.match(text, end)
    start = comments.end() if comments else end
    following, redirection = _NEXT_LINE.match(text, start), _REDIRECTION.match(text, start)
    redirects = redirection and redirection["file"].decode() not in ops_by_base_arg()
    return following.end() if following and not (following["gap"] or redirects) else start
