"""Finding commands in logs and scripts, seen through `mdriver extract`."""

import gzip
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SMALL

from mdriver.commands.lib.request import read_request
from mdriver.logs import read_commands

CASES = ROOT.parent / "shared/cases"
PREFIX = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver"
SHAPE = "conv -n 2 -c 4 -H 6 -W 6 -k 2 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1"
CONV = f"{SHAPE} -m conv -g 1 -F 1 -t 1"
BNORM = "bnorm -n 3 -c 7 -H 6 -W 6 -m 1 --forw 0 -b 1 -r 1"


def extract(mdriver, *lines):
    return mdriver("extract -", stdin="\n".join(lines))


def found(path, content):
    """In this process, for tests of many files."""
    path.write_bytes(content)
    return [(line.calls, line.text, line.fault and line.fault.status) for line in read_commands([path], print)]


@pytest.mark.outside_data
@pytest.mark.skipif(not CASES.exists(), reason="the composed log is not part of the project")
def test_a_log_with_every_known_form(mdriver):
    expected = [line for line in (CASES / "mixed.expected.txt").read_text().splitlines() if not line.startswith("#")]
    result = mdriver(f"extract {CASES / 'mixed.log'}")
    assert (result.code, result.lines) == (0, expected)
    assert mdriver(f"extract {CASES / 'mixed.expected.txt'}").assert_passed().lines == expected


def test_what_counts_as_a_call(mdriver):
    result = extract(
        mdriver,
        CONV,  # bare, in a file that turns out to be a log
        f"{PREFIX.replace('Cmd', 'CmdFind')} {BNORM}",
        f"4711 {PREFIX} {CONV}",
        f"node1 4711 MIOpen(HIP)   0.052 (2026-01-31T12:00:00.123Z): Command [LogCmd] MIOpenDriver.exe {CONV}",
        f" 33%|###  | 1/3\r{PREFIX} {CONV}{PREFIX} {CONV}",
        f'{{"log":"{PREFIX} {CONV}\\n","stream":"stderr"}}',
        f"#12 3.456 {PREFIX} {CONV}",
        f"########{PREFIX} {CONV}",
        f"[default0]:MIOpenDriver {CONV}",
        "MIOpenDriver.dir/main.o built; then MIOpenDriver conv was slow",
        f"# {PREFIX} {CONV}",
        f"+ A=1 /opt/rocm/bin/MIOpenDriver {CONV}",
        f"    30 ./bin/MIOpenDriver {CONV}",
        f"  reproduce: mdriver {CONV}",
        "MIOpen(HIP): MIOpenDriver Info2 [GPUMem] conv -n 2",
    )
    assert result.assert_passed().lines == [f"0\t{BNORM}", f"39\t{CONV}"]


def test_only_logged_lines_are_repaired(mdriver):
    repairs = {
        f"{SHAPE} -m trans -g 2 -F 1 -t 1": f"{SHAPE.replace('-k 2', '-k 4')} -m trans -g 2 -F 1 -t 1",
        f"{CONV} -S 137": CONV,
        "groupnormfp16 -n 2 -c 4 -H 3 -W 5 -g 2 -m 0 -F 1": "groupnormfp16 -n 2 -c 4 -H 3 -W 5 -g 2 -m 0 -F 1 -D 0",
        "groupnormfp32 -n 2 -c 4 -g 2 -m 0 -F 1": "groupnormfp32 -n 2 -c 4 -g 2 -m 0 -F 1 -D 0 -H 0 -W 1",
        "dropout -F 1 -d 2 -e 0 -l 1 -m 0 -p 0.5": "dropout -F 1 -d 1024,1024 -e 0 -l 1 -m 0 -p 0.5",
    }
    kept = [f"{CONV} -S 0", BNORM]
    logged = extract(mdriver, *(f"{PREFIX} {line}" for line in (*repairs, *kept)))
    assert (logged.code, logged.lines) == (0, [f"1\t{line}" for line in (*repairs.values(), *kept)])
    assert re.findall(r"^stdin:(\d): note: ", logged.err, re.M) == list("12345")
    others = [
        f"{head} {line}" for head in ("MIOpenDriver", PREFIX.replace("MIOpen(HIP)", "mdriver(cpu)")) for line in repairs
    ]
    assert extract(mdriver, *others).assert_passed().lines == [f"2\t{line}" for line in repairs]


def test_the_logged_forms_of_the_other_layers_replay(mdriver):
    conv, window = SHAPE.removeprefix("conv "), "-y 2 -x 2 -p 0 -q 0 -v 2 -u 2 -m max"
    expected = {  # a part of the canonical command
        f"pool -M 0 --input 2x3x4x4,48x16x4x1 {window} -F 0 -t 1": r"pool .* -F 2",
        "reducefp64 -A 0 -B 0 -C 6 -D 4,5 -I 0 -N 0 -O 0 -R 1": r"reducefp64 (?!.*-A 0).*",
        "lrn -A 0.0001 -B 0.75 -F 2 -H 4 -K 2 -N 5 -W 4 -c 6 -m 1 -n 2": r"lrn .*-m cross.*",
        "tensoropfp16 -A 1.000000 -B 0.500000 -G 0.000000 -n 2 -c 3 -H 4 -W 4 -o 2": r"tensoropfp16 .*-B 0.5.*",
        f" -J 0 {conv} -g 1": r"CBAInfer .*-M 1.*",
        f"bfp16 -J 6 {conv} -g 1": r"CBAInferbfp16 .*-J 6.*",
        f"CAInfer -J 5 {conv} -g 1": r"CBAInfer .*-J 5.*",
        f"CBAInferfp16 -F 4 {conv}": r"CBAInferbfp16 .*-J 4.*",
        "CBAInfer -J 2 -n 2 -c 3 -D 2 -H 4 -W 4 -m 1 -I 0": r"CBAInfer (?=.*-M 1)(?=.*-m 3).*",
        "CBAInfer -F 2 -n 2 -c 3 -H 4 -W 4 -m 1": r"CBAInfer (?=.*-M 1)(?=.*-m 3).*",
    }
    log = [f"{PREFIX} {line}" for line in expected]
    for text, pattern in zip(extract(mdriver, *log).lines, expected.values(), strict=True):
        (problem,) = read_request(text.split()[1:]).problems
        assert re.fullmatch(pattern, problem.command)


def test_the_oldest_prefixes_give_the_direction(mdriver):
    old_conv, old_bnorm = f"{SHAPE} -m conv -g 1 -t 1", "bnorm -n 3 -c 7 -H 6 -W 6 -M 1"
    result = extract(
        mdriver,
        f"MIOpen(HIP): miopenConvolutionBackwardWeights: ./bin/MIOpenDriver {old_conv}",
        f"miopenFindConvolutionBackwardDataAlgorithm: ./bin/MIOpenDriver {old_conv}",
        f"miopenBatchNormalizationBackward: ./bin/MIOpenDriver {old_bnorm}",
    )
    assert result.lines == [f"1\t{old_conv} -F 4", f"0\t{old_conv} -F 2", f"1\t{old_bnorm} -F 0 -b 1"]


def test_no_cut_of_a_logged_line_passes_for_another_problem(tmp_path):
    current = "bnormfp16 -n 32 -c 64 -H 14 -W 14 -m 1 -I 0 --forw 1 -b 0 -r 1 -s 1 --layout NHWC"
    others = (
        "t5layernormfp16 -n 4 -c 768 -F 1 -m 5",
        "activ -n 2 -c 3 -H 4 -W 5 -m 6 --forw 1 -A 1 -B 2 -G 3",
        "tensorop -n 2 -c 3 -H 4 -W 5 -o 1 -v 2",
        "pool -M 0 --input 2x3x4x4,48x16x4x1 -y 2 -x 2 -p 0 -q 0 -v 2 -u 2 -m avg_in -F 1",
        "lrn -A 0.0001 -B 0.75 -F 2 -H 4 -K 2 -N 5 -W 4 -c 6 -m 1 -n 2",
    )
    for whole in (f"{SHAPE} -m conv -g 16 -F 4", current, *others):
        cuts = "".join(f"{PREFIX} {whole[:end]}\n" for end in range(len(whole) + 1))
        assert [text for _, text, fault in found(tmp_path / "log", cuts.encode()) if not fault] == [whole]


def test_a_shell_script(mdriver):
    result = extract(
        mdriver,
        "#!/bin/bash",
        "set -e; cd $HOME",
        f"A=1 \"$ROCM/bin/MIOpenDriver\" {SMALL} > out.txt 2>&1; MIOpenDriver {SMALL} 2>&1 | grep 'a;b' && rm x",
        f'echo "running MIOpenDriver {SMALL}"  # MIOpenDriver {SMALL}',
        f"out=$(srun ./MIOpenDriver {SMALL}) && bash -c 'MIOpenDriver {SMALL}' &",
        "cat -n out.txt",
        "MIOpenDriver conv -& 1 -$ 0 -# 1 \\",
        "  -d 'a;$b' -F 2>log",
        "for n in 1 2; do MIOpenDriver bnorm -n $n; done",
        "MIOpenDriver bnorm -n $(nproc; true)",
        "$DRIVER bnorm -n 2",
        "MIOpenDriver bnrom -n 2",
        "time ./MIOpenDriver $op -n 2",
        f"MIOpenDriver conv$TYPE; MIOpenDriver {SMALL}",
        "timeout 60 ${DRIVER} bnorm -n 3",
        f"$(which MIOpenDriver) {SMALL}",
        f'if true; then echo "MIOpenDriver {SMALL}"; fi; mdriver batch --help',
    )
    assert result.lines == [f"6\t{SMALL}", "1\tconv -& 1 -$ 0 -# 1 -d 'a;$b' -F 2"]
    assert result.code == 2 and re.findall(r"stdin:(\d+): invalid", result.err) == [str(n) for n in range(9, 16)]


def test_a_log_cannot_load_code_or_write_files(mdriver, tmp_path):
    mdriver.write("evil.py", "open('ran', 'w')")
    flags = ["--solver evil.py", "--solver=evil.py", "-o 1", "-C cache", "--dump_output=1", "--clang x", "--json x"]
    mdriver.write("a.log", "\n".join(f"{head} {CONV} {flag}" for head in (PREFIX, "MIOpenDriver") for flag in flags))
    mdriver.write("counted.txt", f"2\t{CONV} --solver evil.py -i 2\n1\tpool -l dumps\n1\treduce -output 1")
    mdriver.write("output.txt", f"MIOpenDriver {CONV} -o 1 -i 3\nPRNG seed: 1")
    before = set(tmp_path.iterdir())
    records = mdriver("batch a.log counted.txt output.txt --json -").records
    assert len(records) >= len(flags) + 4 and {record["status"] for record in records} == {"invalid"}
    assert sum("never taken from a log" in record["message"] for record in records) == len(flags) + 4
    assert set(tmp_path.iterdir()) == before and mdriver("extract a.log").out == ""


SAVED_AS = {
    "gzip": lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian in gzip": lambda text: gzip.compress(f"\ufeff{text}".encode("utf-16-be")),
    "appended by powershell": lambda text: text.splitlines(True)[0].encode() + text.partition("\n")[2].encode("utf-16"),
    "windows-1252": lambda text: text.replace(" -c", "\xa0\u2013c").encode("cp1252"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "colour": lambda text: re.sub(r"(\w{1,4})", "\x1b[1;31m\x1b[K\\1\x1b[m", text).encode(),
    "binary": lambda text: text.encode().replace(b"\n", b"\xff\n\x00\x80junk\n\x00").replace(b"-H", b"-\xfeH"),
    "continued": lambda text: text.replace(" -c", " \\\r\n  -c").replace(" -m", " \\ \n# why\n-m").encode(),
    "pasted": lambda text: (
        text.replace(" --", " \u2013").replace(" -c", "\xa0\u2212c").replace("-m", "\u2011m").encode()
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_have_them(tmp_path, way):
    for head in (f"{PREFIX} ", "", "./MIOpenDriver "):
        text = f"{head}{CONV}\n{head}{BNORM}\n{head}{CONV}\n"
        assert found(tmp_path / "file", SAVED_AS[way](text)) == [(2, CONV, None), (1, BNORM, None)]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 70_000), st.sampled_from(["\n", "\r\n"])), min_size=1, max_size=6))
def test_where_a_read_ends_makes_no_difference(tmp_path_factory, gaps):
    path, text, numbers = tmp_path_factory.getbasetemp() / "cut.log", "", []
    for batch, (size, end) in enumerate(gaps):
        text += "x" * ((65500 - len(text)) % 65536 + size % 200) + end + "y" * size + end
        numbers.append(text.count("\n") + 1)
        text += f"{PREFIX} glu -n {batch} \\{end} -c 2{end}"
    path.write_bytes(text.encode())
    notes = []
    lines = read_commands([path], notes.append)
    assert [(line.place, line.text) for line in lines] == [
        (f"{path}:{n}", f"glu -n {i} -c 2") for i, n in enumerate(numbers)
    ]
    too_long = [number for number, line in enumerate(text.splitlines(), start=1) if len(line) > 65536]
    assert notes == [f"{path}:{number}: note: skipped, as it is longer than 65536 bytes" for number in too_long]


def test_memory_does_not_grow_with_a_log(tmp_path):
    lines = (f"step {step}\n" * 40 + f"[{step:x}] {PREFIX} {CONV}\n" for step in range(15_000))
    (tmp_path / "log").write_text("".join(lines) + "x" * 10_000_000)
    tracemalloc.start()
    (line,) = read_commands([tmp_path / "log"], print)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert line.calls == 15_000 and peak < 6_000_000


def test_bad_lines_and_files_cost_only_themselves(mdriver, tmp_path):
    text = f"{PREFIX} {CONV}\n{PREFIX} conv -n 2 -c 4\n{PREFIX} ??? -n 1\n" + "".join(f"{n}\n" for n in range(50_000))
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode())[:-3000])
    mdriver.write("rank1.log", "conv layer 3 took long\nall done\n")
    result = mdriver("extract a.gz rank1.log")
    assert (result.code, result.lines) == (2, [f"1\t{CONV}"])
    for told in (
        "a.gz:2: invalid: this logged line was cut off",
        "a.gz:3: unsupported",
        "cut-off gzip",
        "rank1.log holds no",
    ):
        assert told in result.err
    mdriver("extract rank1.log").assert_refused(2, "rank1.log holds no command", "MIOPEN_ENABLE_LOGGING_CMD=1")


def test_a_typing_error_in_a_list_is_no_comment(mdriver):
    result = extract(mdriver, SMALL, "bnrom -n 4", "garbage", "-c 3")
    assert (result.code, result.lines) == (2, [f"1\t{SMALL}"])
    assert "stdin:2: invalid: unknown base argument 'bnrom'; did you mean bnorm?" in result.err
    assert re.findall(r"stdin:(\d): invalid", result.err) == ["2", "3", "4"]


def test_nor_in_a_list_that_names_the_program(tmp_path):
    text = f"mdriver {SMALL}\n  -F 2\nmdriver batchnorm -n 3\nmdriver 'conv' -\\# 3\nmdriver conv -C folder\n"
    assert [(text, fault) for _, text, fault in found(tmp_path / "list", f"#!/bin/sh\n{text}".encode())] == [
        (SMALL, None),
        ("-F 2", "invalid"),
        ("batchnorm -n 3", "invalid"),
        ("'conv' -\\# 3", None),
        ("conv -C folder", None),
    ]


def test_bare_lines_among_much_other_text(tmp_path):
    text = "reduce - rank 3 done\nmake -j 4\n" * 200 + f"  7 {SMALL}\n"
    assert found(tmp_path / "notes", text.encode()) == [(7, SMALL, None)]
