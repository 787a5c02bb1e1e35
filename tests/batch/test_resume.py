"""A batch that is killed loses nothing, and can be carried on."""

import json
import signal

from tests.support import SMALL
from tests.support.driver import eventually
from tests.support.result import read_records

RUN = "batch list.txt --json r.jsonl --resume"


def test_after_a_kill_the_rest_run_and_nothing_runs_twice(mdriver, tmp_path):
    lines = ["rnn -n 1", f"{SMALL} --solver all", f"{SMALL} -b 1 --seed 1", f"{SMALL} -b 1 --seed 2"]
    mdriver.write("list.txt", "\n".join([*lines[:3], f"{lines[3]} -i 1000000000"]))
    path = tmp_path / "r.jsonl"
    with mdriver.start(RUN) as process:
        assert eventually(lambda: path.exists() and path.read_text().count("\n") == 4)
        process.send_signal(signal.SIGKILL)
    assert eventually(lambda: not mdriver.processes())
    stored = path.read_text().splitlines(keepends=True)
    mdriver.write("list.txt", "\n".join(lines))
    expected = [(None, None), ("team", 12345678), ("solo", 12345678), ("team", 1), ("team", 2)]

    # Torn inside a record, and so between two solvers; then with only the line's end missing.
    for kept, tail in ((2, stored[2][:40]), (3, stored[3].rstrip())):
        path.write_text("".join(stored[:kept]) + tail)
        result = mdriver(RUN)
        assert (result.code, result.lines[-1]) == (3, "5 in all: 1 unsupported, 4 passed")
        assert path.read_text().startswith("".join(stored[: kept + tail.endswith("}")]))
        assert [(record["solver"], record["seed"]) for record in read_records(path)] == expected


def test_what_would_mix_measurements_is_refused(mdriver, tmp_path):
    mdriver.write("list.txt", f"{SMALL}\n{SMALL} -b 1")
    mdriver.batch([SMALL], "--json r.jsonl").assert_passed()
    path = tmp_path / "r.jsonl"
    (record,) = read_records(path)
    for changes, options, cause in (
        ({"device": "Other"}, "", "another device: cpu, Other"),
        ({"versions": {**record["versions"], "mdriver": "0.0.1"}}, "", "another version of mdriver: 0.0.1"),
        ({}, "--cold", "another timing method (host clock, hold none, warm cache)"),
        ({}, "--rms-limit 0", "with other options"),
        ({"status": "unverified"}, "", "or unverified"),
        ({"format": "x"}, "", "this is no record"),
    ):
        path.write_text(text := json.dumps({**record, **changes}) + '\n{"form')
        mdriver(f"{RUN} {options}").assert_refused(2, cause)
        assert path.read_text() == text
    mdriver("batch list.txt --resume").assert_refused(2, "--json FILE")


def test_a_line_whose_folder_was_bad_runs_once_that_is_mended(mdriver, tmp_path):
    mdriver.write("list.txt", "conv -n 1 -c 2 -H 4 -W 4 -k 2 -F 1 -C cache")
    in_the_way = mdriver.write("cache", "")
    assert mdriver(RUN).code == 2
    in_the_way.unlink()
    mdriver(RUN)
    assert read_records(tmp_path / "r.jsonl")[-1]["status"] == "passed"
