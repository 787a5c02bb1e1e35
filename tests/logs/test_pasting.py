"""A command is read whole or refused, however it was pasted."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.logs import read_commands
from tests.logs.lines import BNORM, CONV, extract, found
from tests.support.lines import LOGGED

HEAD, TAIL, D = "bnorm -n 3 -c 7 -H 6 -W 6", "-m 1 --forw 0 -b 1 -s 1", "./bin/MIOpenDriver"
PREFIXES = [
    "build\tRun tests\t2026-01-31T12:00:{}.1Z ",
    "2026-01-31 12:00:00,{} - INFO - ",
    "Jan 31 12:00:{} node1 job[12]: ",
    "miopen-1  | ",
    "(Worker pid=12) ",
    "E   ",
    "a.txt | {} | ",
]
WHOLE = [
    f"$ {D} {HEAD} \\\n> {TAIL}",
    f"me@box:~$ {D} \\\n> bnorm \\\n> -n 3 -c 7 -H 6 -W 6 -m \\\n> 1 --forw 0 -b 1 -s 1",
    f"{D} {HEAD} \\\n  {TAIL} \\\n  > out.txt",
    f"{D} {HEAD} \\\n\n  {TAIL}\n",
    f"{D} {HEAD}  # the shape\n  # and the rest\n  {TAIL}",
    f"C:\\> MIOpenDriver.exe {HEAD} ^\nMore? {TAIL}",
    f"PS C:\\> .\\MIOpenDriver.exe {HEAD} `\n>> {TAIL}",
    f'& "C:\\Program Files\\AMD\\MIOpenDriver.exe" {BNORM}',
    f"I ran `{D} {HEAD}\n{TAIL}` and it hung.",
    f"I ran `{D}\n{BNORM}`.",
    f"`{D} {HEAD} -m\n1 --forw 0 -b 1 -s 1`",
    f"> {D} {HEAD}\n> {TAIL}",
    f"2026-01-31T12:00:00.1Z {D} {HEAD} \\\n2026-01-31T12:00:00.2Z   {TAIL}",
    f"[rank1]: {LOGGED} {BNORM.removesuffix(' -s 1')}\n[rank1]: -s 1",
    f"{HEAD}\n{TAIL}",
    f'run("{D} {HEAD} "\n    "{TAIL}")',
    f'run("{D} {HEAD} " + f"{TAIL}")',
    f'run("{D} {HEAD} "\n    f"{TAIL}".split())',
    f'command = "{D} {BNORM}"\nos.system(command)',
    f'CMD="{D} {BNORM}"\n$CMD > log',
    f"CMD {json.dumps([D, *BNORM.split()])}",
    f"Command '{[D, *BNORM.split()]}' returned non-zero exit status 1.",
    f'Start-Process MIOpenDriver.exe -ArgumentList "{BNORM}"',
    f"| {D} {HEAD} <br> {TAIL} | 3 ms |",
    *(f"{prefix.format(9)}{D} {HEAD}{mark}\n{prefix.format(10)}{TAIL}" for prefix in PREFIXES for mark in ("", " \\")),
    f"a.log:9:{D} {HEAD}\na.log-10-{TAIL}",
    f"python3.11 -m mdriver {BNORM}\npython3.11 -m pytest",
    f"sudo {D} {BNORM}\nsudo -u me id",
    f"srun -n 1 {D} {BNORM}\nsrun -n 1 -p debug hostname",
    *(f"{opening}\n{D} {CONV}\n{closing}\n{D} {BNORM}" for opening, closing in (("<!-- e.g.", "-->"), ("<#", "#>"))),
    *(
        marks.format(f"{program}{BNORM}")
        for program in (f"{D} ", "MIOpenDriver ", "")
        for marks in ("`{}`", "```{}```   ", "- `{}`: slow", "**{}**", '"{}",', "| {} | 3 ms |", "1. {}", "$ {}")
    ),
    f"```{D} {BNORM}\n```",
    f"<td><code>{D} {BNORM}</code></td>",
    f"see ({D} {BNORM}) above",
    f"`{LOGGED} {BNORM}`",
    f"time=`{D} {BNORM}`",
    *(f"{name} {BNORM}" for name in ("iree-boo-driver", "python driver.py", "./MIOpenDriver-6.4", "miopendriver.exe")),
    # The driver's echo is no call.
    f"+ {D} {BNORM}\n+ tee log\nMIOpenDriver {BNORM}",
    f"+ {D} {BNORM}\nMIOpenDriver: {BNORM}",
    f"{D} {BNORM}\nMIOpenDriver {BNORM}\nPRNG seed: 12345678",
    f"$ iree-boo-driver {BNORM}\n{BNORM}\n>>> min=85.24us",
    *(f"{start} MIOpenDriver.exe {CONV}\n{D} {BNORM}" for start in ("rem", "@REM", "::", "//", "@echo", "Write-Host")),
]
REFUSED = [
    f"`{D} {HEAD}",
    f"{D} {HEAD} \\\n",
    f"{D} {HEAD} -m",
    f"{D} bnorm -n 3\n2 -c 7",
    f"{D} conv\nfp16 -n 2",
    f"{D} {HEAD} > out.txt {TAIL}",
    f"{D} {HEAD} 2>&1\n{TAIL}",
    f"{D} {HEAD} \\\nnode1 | {TAIL}",
    f"{D} {HEAD} ...",
    f"{D} {HEAD} and it hangs",
    f"{D} conv <flags>",
    *(
        f"MIOpenDriver.exe activ -n {name} -c 2"
        for name in ("%N%", "%1", "%%n", '"%N%"', "!N!", "$env:N", "{n}", "{1,2}")
    ),
    "%DRIVER% activ -n 2",
    f'run("{D} {HEAD} " + flags)',
    f'run("{D} {HEAD}".split() + more)',
    f'run(["{D}", "bnorm", "-n", "3", *more])',
    f'" ".join(["{D} {HEAD}", "{TAIL}"])',
    f'command = "{D} {HEAD}"\ncommand += " {TAIL}"',
    f'BASE="{D} {HEAD}"\n$BASE {TAIL}',
    f'words=({D} {HEAD})\n"${{words[@]}}" "$@"',
    f"alias bn='{D} {HEAD}'",
    f"cat flags.txt | xargs -L1 {D} {HEAD}",
    pytest.param(f"{D} {HEAD}{' -m 1' * 20_000}", id="too long"),
    f"MIOPEN_FIND_MODE=$MODE {D} {BNORM}",
]


@pytest.mark.parametrize("text", WHOLE)
def test_whole(tmp_path, text):
    for end in ("\n", "\r\n"):
        assert found(tmp_path / "file", text.replace("\n", end).encode()) == [(1, BNORM, None)]


@pytest.mark.parametrize("text", REFUSED)
def test_refused(tmp_path, text):
    assert [fault for *_, fault in found(tmp_path / "file", text.encode())] == ["invalid"]


@settings(max_examples=100)
@given(
    st.sampled_from(["{}", f"$ {D} {{}}", f"see `{D} {{}}`.", f"{LOGGED} {{}}"]),
    st.dictionaries(
        st.integers(1, len(CONV.split()) - 1),
        st.tuples(st.sampled_from(["", " \\", " ^"]), st.sampled_from(["", "  ", "> ", "\t", "[3] "])),
        max_size=4,
    ),
    st.integers(0, 200),
)
def test_wrapped_anywhere_even_where_a_read_ends(tmp_path_factory, form, breaks, ahead):
    gaps = ("{}\n{}".format(*breaks[at]) if at in breaks else " " * bool(at) for at in range(len(CONV.split())))
    text = form.format("".join(gap + word for gap, word in zip(gaps, CONV.split(), strict=True)))
    content = "#" * (65535 - ahead) + f"\n{text}\n"
    assert found(tmp_path_factory.getbasetemp() / "wrapped", content.encode()) == [(1, CONV, None)]


def test_what_follows_a_command_is_not_taken_for_its_rest(tmp_path):
    for other in ("- id: 85 algo: 1", "-- done", "-rw-r--r-- 1 root", "-bash: x: not found", "17", "-1", "make -j 4"):
        assert found(tmp_path / "log", f"{LOGGED} {BNORM}\n{other}\n".encode()) == [(1, BNORM, None)]


def test_a_line_that_is_wrapped_behind_the_loggers_prefix_is_still_repaired(tmp_path):
    line = "conv -n 1 -c 4 -H 5 -W 6 -k {} -y 3 -x 2 -p 1 -q 0 -u 2 -v 1 -l 1 -j 1 -m trans -g 2 -F 2 -t 1"
    for prefix in ("MIOpen(HIP): Command [LogCmdConvolution]\n", "[LogCmdConvolution] "):
        assert found(tmp_path / "log", f"{prefix}{D} {line.format(2)}".encode()) == [(1, line.format(4), None)]


def test_each_call_counts_though_its_echo_does_not(tmp_path):
    calls = f"+ {D} {BNORM}\n" * 2 + f"MIOpenDriver {BNORM}\n" * 3
    assert found(tmp_path / "trace", calls.encode()) == [(3, BNORM, None)]


def test_a_file_in_which_no_command_can_be_replayed_is_not_green(mdriver):
    result = extract(mdriver, f"{LOGGED} ??? -n 1")
    assert (result.code, result.out) == (3, "")


def test_limits(mdriver, tmp_path):
    for device, cause in (("zero", "line of over"), ("urandom", "is a device")):
        mdriver.setting("mdriver.logs.blocks.LONGEST_SKIPPED", 1 << 20)(f"extract /dev/{device}").assert_refused(
            2, cause
        )
    few = mdriver.setting("mdriver.logs.scanner._MOST_COMMANDS", 3)
    extract(few, *(f"activ -n {n}" for n in range(4))).assert_refused(2, "over 3 distinct commands")
    (tmp_path / "endless").write_text(f"{HEAD} \\\n" + "-m 1 \\\n" * 20_000 + "-m 1\n")
    assert all(line.fault for line in read_commands([tmp_path / "endless"], print))
