"""Removing some records from a result file that is resumed."""

import gzip
import signal

import pytest

from tests.support import injections

A, B, C = (f'{{"format": 1,  "status": "passed", "command": "{name}", "checks": [1]}}'.encode() for name in "aéc")
PROGRAM = """
    import os, signal, subprocess, sys
    from pathlib import Path
    from mdriver.base.errors import MdriverError
    from mdriver.harness.record import Record
    from mdriver.results.writing import open_results

    def die_in(name):
        setattr(os, name, lambda *arguments: os.kill(os.getpid(), signal.SIGKILL))

    with open_results(Path("link"), False, [], resume=True) as results:
        results.discard([results.stored[1]])
        {}
"""


@pytest.fixture
def target(tmp_path):
    (tmp_path / "kept").mkdir()
    (path := tmp_path / "kept/results").write_bytes(b"\n".join([A, B, C, b""]))
    path.chmod(0o640)
    (tmp_path / "link").symlink_to("kept/results")
    return path


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (A + b" \r\n\n" + B + b"\r\n" + B + b"\r\n" + C[:20], A + b" \r\n\n" + B + b"\r\n"),
        (B + B + b"\n" + C + b"\x1a", B + b"\n" + C + b"\n"),
        (A + b"\n" * 70_000 + B + b"\n" * 70_001 + C, A + b"\n" * 140_000 + C + b"\n"),
        (gzip.compress(b"\n".join([B, A, C]).decode().encode("utf-16")), B + b"\n" + C + b"\n"),
    ],
    ids=["equal records", "joined", "several chunks", "UTF-16 in gzip"],
)
def test_the_other_lines_stay_as_they_are(mdriver, tmp_path, target, before, after):
    target.write_bytes(before)
    result = mdriver.python(PROGRAM.format("results.write(Record('new')); print(Record('new').to_json())"))
    assert target.read_bytes() == after + result.out.encode() and not result.err
    assert (tmp_path / "link").is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("step", "code", "kept"),
    [
        ("pass", 0, [A, B, C]),
        ("die_in('fsync'); results.settle()", -signal.SIGKILL, [A, B, C]),
        ("die_in('ftruncate'); results.settle()", -signal.SIGKILL, [A, C]),
    ],
)
def test_a_run_that_is_refused_or_killed_loses_nothing(mdriver, target, step, code, kept):
    assert mdriver.python(PROGRAM.format(step)).code == code
    assert target.read_bytes().splitlines() == kept


def test_a_full_disk_loses_nothing(mdriver, target):
    small_disk = mdriver.setting("sys.dont_write_bytecode", True).injecting(injections.limit_file_size, 100)
    step = "try: results.settle()\n        except MdriverError as error: print(str(error)[-9:])"
    assert small_disk.python(PROGRAM.format(step)).out == "too large\n"
    assert [path.read_bytes().splitlines() for path in target.parent.iterdir()] == [[A, B, C]]


def test_the_file_stays_locked(mdriver, target):
    lock = "import os; os.lockf(os.open('link', os.O_RDWR), os.F_TLOCK, 0)"
    rival = f"subprocess.run([sys.executable, '-S', '-c', {lock!r}])"
    assert mdriver.python(PROGRAM.format(f"{rival}; results.settle(); {rival}")).err.count("BlockingIOError") == 2
