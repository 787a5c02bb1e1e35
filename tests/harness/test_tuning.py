"""--tuning_policy and the tuning database."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from mdriver.harness.selection.database import Key, TuningDatabase
from tests.support import EXAMPLE, SAMPLES, SMALL, injections

OTHER = f"{SMALL} -F 2 -r 1"
WRITER = """
import itertools, sys, time
from mdriver.harness.selection.database import Key, TuningDatabase
for n in itertools.count():
    TuningDatabase().store(Key(f"{sys.argv[1]} {n}", "train", "gfx942", 304, "team", "source"), {"n": n}, 1.0)
    print(n, flush=True)
    time.sleep(0.002)  # or SQLite, whose lock has no queue, starves the others
"""


def sql(folder, statement, *values):
    with contextlib.closing(sqlite3.connect(folder / "tuning.db")) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.mark.gpu
def test_search_keep_reuse_and_clean(mdriver, tmp_path):
    assert not mdriver.record(f"{SMALL} -& 1")["tuned"] and not (tmp_path / "tuning.db").exists()
    searched = mdriver.record(f"{SMALL} -& 3")
    assert searched["status"] == "passed" and "kept the fastest of" in searched["notes"][0]
    assert [json.loads(variant) for (variant,) in sql(tmp_path, "SELECT variant FROM winners")] == [searched["variant"]]
    for policy in (0, 1, 3):
        again = mdriver.record(f"{SMALL} -& {policy}")
        assert (again["tuned"], again["variant"], again["notes"]) == (True, searched["variant"], [])
    for policy in (2, 4):
        sql(tmp_path, "UPDATE winners SET time_ms = -1")
        mdriver.record(f"{SMALL} --tuning_policy {policy}")
        assert sql(tmp_path, "SELECT time_ms > 0 FROM winners") == [(1,)]
    other = mdriver.record(f"{OTHER} -& 4")
    assert not mdriver.record(f"{SMALL} -& 5")["tuned"]
    assert sql(tmp_path, "SELECT command FROM winners") == [(other["command"],)]


def test_an_entry_holds_for_one_device_and_one_source(mdriver, tmp_path):
    mdriver.record(f"{OTHER} -& 3 --threads 2")
    assert mdriver.record(f"{OTHER} --threads 2")["tuned"]
    assert not mdriver.record(f"{OTHER} --threads 3")["tuned"]
    assert not mdriver.env(MDRIVER_CPU_WAVE=32).record(f"{OTHER} --threads 2")["tuned"]
    edited = mdriver.planted(("lib/include/pack.h", "#pragma once", "#pragma once\n"))
    assert not edited.record(f"{OTHER} --threads 2")["tuned"]
    sql(tmp_path, "UPDATE winners SET variant = ?", '{"threads": 7}')
    assert not mdriver.record(f"{OTHER} --threads 2")["tuned"]


def test_a_wrong_winner_is_not_kept(mdriver, tmp_path):
    mdriver.record(f"{OTHER} -& 4 --rms-limit 0", code=1)
    assert sql(tmp_path, "SELECT * FROM winners") == []


def test_a_search_verifies_even_if_the_run_does_not(mdriver, tmp_path):
    assert "verifies its winner" in mdriver.record(f"{OTHER} -& 4 -V 0 --rms-limit 0", code=1)["notes"][0]
    assert sql(tmp_path, "SELECT * FROM winners") == []
    assert [mdriver.record(f"{OTHER} -& 3 -V 0")["status"] for _ in range(2)] == ["passed", "unverified"]


def test_a_failure_names_a_stored_variant(mdriver):
    variant = json.dumps(mdriver.record(f"{OTHER} -& 3")["variant"])
    result = mdriver(f"{OTHER} --rms-limit 0")
    assert f"  variant: {variant} is stored in the tuning database, and --tuning_policy 5 forgets it." in result.lines
    assert "MDRIVER_TUNING_DB=" in result.lines[-1]
    assert variant in mdriver.record(f"{OTHER} --rms-limit 0", code=1)["message"]


def test_a_crash_names_the_variant_only_while_that_is_under_test(mdriver):
    line = f"{SMALL} -F 1 -s 1 -i 1 --probes none --solver {EXAMPLE}"
    mdriver.write("f.py", "import os\ndef dies(x):\n    os.abort()")
    crashing = mdriver.with_worker.without("torch")
    timed = crashing.record(f"{line} -& 3 --against f.py:dies", code=4)
    stored = crashing.record(f"{line} --against f.py:dies", code=4)
    assert [one["variant_source"] for one in (timed, stored)] == ["timed", "database"]
    assert all(one["message"].endswith("died of SIGABRT while timing the peer") for one in (timed, stored))
    own = crashing.injecting(injections.kill_the_worker).record(line, code=4)
    assert f"the variant {json.dumps(timed['variant'])} is stored" in own["message"]


@pytest.mark.parametrize("kind", ["text", "truncated", "newer", "foreign"])
def test_a_damaged_or_newer_database_is_never_overwritten(mdriver, tmp_path, kind):
    path = shutil.copy(SAMPLES / "tuning-1.db", tmp_path / "tuning.db")
    if kind in ("text", "truncated"):
        path.write_bytes(b"my notes\n" * 50 if kind == "text" else path.read_bytes()[:5000])
    else:
        sql(tmp_path, "PRAGMA user_version = 2" if kind == "newer" else "PRAGMA application_id = 0")
    before = path.read_bytes()
    assert "Note: the tuning database" in mdriver(SMALL).assert_passed().out
    for policy in (3, 4, 5):
        mdriver(f"{SMALL} -& {policy}").assert_refused(2, "tuning.db", "left as it is")
    assert path.read_bytes() == before


def test_format_1_opens_whole(mdriver, monkeypatch, tmp_path):
    monkeypatch.setenv("MDRIVER_TUNING_DB", str(shutil.copy(SAMPLES / "tuning-1.db", tmp_path / "tuning.db")))
    rows = sql(tmp_path, "SELECT command, pass, arch, compute_units, solver, source, variant FROM winners")
    mdriver.record(f"{OTHER} -& 4")
    assert len(rows) == 2
    for *key, variant in rows:
        assert TuningDatabase().find(Key(*key)) == json.loads(variant)


def test_concurrent_writers_and_a_kill_lose_nothing(mdriver, tmp_path):
    writers = {name: mdriver.start_python("-c", WRITER, name) for name in "abc"}
    confirmed = set()
    for name, writer in writers.items():
        with writer:
            numbers = [writer.stdout.readline() for _ in range(20)]
            writer.kill()
            confirmed |= {f"{name} {int(number)}" for number in (*numbers, *writer.stdout)}
    assert confirmed <= {command for (command,) in sql(tmp_path, "SELECT command FROM winners")}
