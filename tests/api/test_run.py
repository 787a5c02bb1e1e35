"""`mdriver.run`, and the names that the package exports."""

import json

import pytest

from tests.support import SMALL
from tests.support.result import read_records

RUN = "import json, sys, mdriver; print(json.dumps(mdriver.run(json.loads(sys.argv[1]))))"


def run(driver, command):
    result = driver.with_worker.python(RUN, json.dumps(command))
    assert (result.code, result.err) == (0, "")
    return json.loads(result.out)


@pytest.mark.gpu
def test_records_are_those_of_the_command_line(mdriver, tmp_path):
    (record,), typed = run(mdriver, f"{SMALL} -b 1 --json r.jsonl"), mdriver.record(f"{SMALL} -b 1")
    untimed = dict.fromkeys(("time_ms", "samples_ms", "host", "started", "clocks"))
    assert record | untimed == typed | untimed and record["status"] == "passed"
    assert read_records(tmp_path / "r.jsonl") == [record]


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        (f"mdriver {SMALL} --rms-limit 0 --json -", "failed", "RMS figure"),
        ([*SMALL.split(), "-V", 0], "unverified", "not asked for"),
        ("bnorm -n 0", "invalid", "at least 1"),
        ("bnorm -n '4", "invalid", "cannot split"),
        (f"{SMALL} --solver a\0.py", "invalid", "NUL"),
        (" ", "invalid", "base argument is missing"),
        ("reduceint8", "unsupported", "lacks"),
        (f"{SMALL} --device 99", "crashed", "no cpu device 99"),
    ],
)
def test_nothing_is_raised_or_printed(mdriver, command, status, cause):
    (record,) = run(mdriver, command)
    assert record["status"] == status and cause in record["message"]


def test_calls_from_threads_and_an_edit_between_calls(mdriver):
    result = mdriver.fresh.python(f"""
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        import socket, mdriver
        socket.setdefaulttimeout(1e-3)
        print(*(r["status"] for (r,) in ThreadPoolExecutor().map(mdriver.run, ["{SMALL}"] * 2)))
        for word in ("one", "two"):
            Path("s.py").write_text(f"raise ValueError('{{word}}')")
            print(mdriver.run("{SMALL} --solver s.py")[0]["message"].split()[-1])
    """)
    assert result.lines == ["passed passed", "one", "two"], result.err


def test_the_public_names_load_lazily(mdriver):
    result = mdriver.fresh.python("""
        import sys, mdriver
        print("click" in sys.modules, hasattr(mdriver, "nothing"))
        print(mdriver.run.__name__, mdriver.Solver.__name__, mdriver.UsageError.__name__, "numpy" in sys.modules)
        print(*(getattr(mdriver, name).__name__ for name in mdriver.__all__))
    """)
    assert result.lines[:2] == ["False False", "run Solver UsageError False"]
    for_conv = "Convolution Handle TensorSpec MdriverError RunError UnsupportedError UsageError"
    assert set(result.lines[2].split()) == set(
        f"Call CodeObject Kernel Launch Plan Solver check run {for_conv}".split()
    )
