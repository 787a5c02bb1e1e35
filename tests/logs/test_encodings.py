"""Encodings, line ends, sizes, and bytes that are no text."""

import gzip
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.logs import read_commands
from tests.logs.lines import BNORM, CONV, found
from tests.support.lines import LOGGED

SAVED_AS = {
    "gzip": lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian in gzip": lambda text: gzip.compress(f"\ufeff{text}".encode("utf-16-be")),
    "appended by powershell": lambda text: text.splitlines(True)[0].encode() + text.partition("\n")[2].encode("utf-16"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "colour": lambda text: re.sub(r"(\w{1,4})", "\x1b[1;31m\x1b[K\\1\x1b[m", text).encode(),
    "binary": lambda text: text.encode().replace(b"\n", b"\n\x00\x80junk\n\x00\xff"),
    "continued": lambda text: text.replace(" -c", " \\\r\n  -c").replace(" -m", " \\ \n# why\n-m").encode(),
    "pasted": lambda text: (
        text.replace(" --", " \u2013").replace(" -c", "\xa0\u2212c").replace("-m", "\u2011m").encode()
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_have_them(tmp_path, way):
    for head in (f"{LOGGED} ", "", "./MIOpenDriver "):
        text = f"{head}{CONV}\n{head}{BNORM}\n{head}{CONV}\n"
        assert found(tmp_path / "file", SAVED_AS[way](text)) == [(2, CONV, None), (1, BNORM, None)]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 70_000), st.sampled_from(["\n", "\r\n"])), min_size=1, max_size=6))
def test_where_a_read_ends_makes_no_difference(tmp_path_factory, gaps):
    path, text, numbers = tmp_path_factory.getbasetemp() / "cut.log", "", []
    for batch, (size, end) in enumerate(gaps):
        text += "x" * ((65500 - len(text)) % 65536 + size % 200) + end + "y" * size + end
        numbers.append(text.count("\n") + 1)
        text += f"{LOGGED} reduceint8 -n {batch} \\{end} -c 2{end}"
    path.write_bytes(text.encode())
    notes = []
    lines = read_commands([path], notes.append)
    assert [(line.place, line.text) for line in lines] == [
        (f"{path}:{n}", f"reduceint8 -n {i} -c 2") for i, n in enumerate(numbers)
    ]
    too_long = [number for number, line in enumerate(text.splitlines(), start=1) if len(line) > 65536]
    assert notes == [f"{path}:{number}: note: skipped, as it is longer than 65536 bytes" for number in too_long]


def test_memory_does_not_grow_with_a_log(tmp_path):
    lines = (f"step {step}\n" * 40 + f"[{step:x}] {LOGGED} {CONV}\n" for step in range(15_000))
    (tmp_path / "log").write_text("".join(lines) + "x" * 10_000_000)
    tracemalloc.start()
    (line,) = read_commands([tmp_path / "log"], print)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert line.calls == 15_000 and peak < 6_000_000


HEADS = [f"{LOGGED} ", "", "./MIOpenDriver ", "7\t"]
NO_TEXT = [
    b"\xff",
    b"\x96",
    b"\xa0",
    b"\xc3",
    b"\xe2\x80",
    b"\x01",
    b"\x1b",
    b"\x7f",
    b"\xc2\x9b",
    b"\0",
    b"\0" * 2,
    b"\0" * 9,
]


@settings(max_examples=400)
@given(st.sampled_from(HEADS), st.sampled_from([CONV, BNORM]), st.sampled_from(NO_TEXT), st.booleans(), st.data())
def test_a_byte_that_is_no_text_makes_its_command_invalid(tmp_path_factory, head, command, junk, replaces, data):
    """Anywhere after its first letter. The other lines are untouched."""
    at = data.draw(st.integers(1, len(command) - replaces))
    damaged = f"{head}{command[:at]}".encode() + junk + command[at + replaces :].encode()
    whole = f"{head}{BNORM} -t 1\n".encode()
    lines = found(tmp_path_factory.getbasetemp() / "damaged.log", whole + damaged + b"\n" + whole)
    assert [(text, fault) for _, text, fault in lines if fault != "invalid"] == [(f"{BNORM} -t 1", None)]
    assert [fault for *_, fault in lines] == [None, "invalid"]


@pytest.mark.parametrize("head", HEADS[:3])
def test_windows_1252_is_not_repaired(mdriver, tmp_path, head):
    (tmp_path / "list").write_bytes(f"{head}{CONV}\n".replace(" -c", "\xa0\u2013c").encode("cp1252"))
    result = mdriver("extract list")
    assert (result.code, result.out) == (
        2,
        "",
    ) and "list:1: invalid: this command holds a byte that is no text" in result.err
    assert [record["status"] for record in mdriver("batch list --json -").records] == ["invalid"]


@pytest.mark.parametrize("junk", NO_TEXT)
@pytest.mark.parametrize(
    "text",
    [
        f"[rank ?] {LOGGED} {CONV}",
        f"?{LOGGED} {CONV}",
        f"?{CONV}",
        f"{CONV} # why ? not",
        f"# why ? not\n{CONV}",
        f"{LOGGED} {CONV}\nloss ? 0.3",
        f"MIOpenDriver {CONV} > out?.txt",
    ],
    ids=["prefix", "start of a log's line", "start of a line", "comment", "comment line", "other line", "redirection"],
)
def test_outside_a_command_such_a_byte_is_harmless(tmp_path, text, junk):
    assert found(tmp_path / "file", text.encode().replace(b"?", junk) + b"\n") == [(1, CONV, None)]
