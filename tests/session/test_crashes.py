"""A kernel that aborts or hangs its process costs one record, and leaves nothing behind."""

import json
import resource
import signal

import pytest

from tests.support import SMALL, injections
from tests.support.driver import eventually
from tests.support.tiers import thorough

FROM_PYTHON = "import json, sys, mdriver; print(json.dumps(mdriver.run(sys.argv[1])))"
ABORT, HANG = ("abort", "died of SIGABRT while warming up: Memory access fault"), ("hang", "timed out after 2 s")


@pytest.fixture
def hip(hip):
    """With the kernels compiled, which the stand-in would otherwise do within a short --timeout."""
    hip.env(STANDIN_LOG=None)(SMALL).assert_passed()
    return hip


def assert_crashed(record, cause):
    assert record["status"] == "crashed" and record["message"].startswith("kernel bnorm_forward: ")
    assert cause in record["message"]
    assert (record["backend"], record["solver"], record["pass"]) == ("hip", "team", "train") and record["variant"]
    assert "mdriver bnorm" in record["reproduce"]


def assert_nothing_is_left(driver):
    assert eventually(lambda: not driver.processes()), driver.processes()
    assert not list(driver.folder.glob("*core*"))


@pytest.mark.parametrize(("outcome", "cause"), [ABORT, thorough(*HANG)])
def test_a_single_run(hip, tmp_path, outcome, cause):
    driver = hip.fresh.env(STANDIN_FAIL=f"bnorm_forward:{outcome}")
    result = driver(f"{SMALL} --timeout 2 --json r.jsonl", preexec_fn=injections.allow_core_files)
    record = json.loads((tmp_path / "r.jsonl").read_text())
    assert_crashed(record, cause)
    assert (result.code, result.lines[-1]) == (4, "RunForwardGPU() FAILED, rc = 0x4")
    assert result.err.splitlines()[-1] == f"Error: {record['message']}" and "Traceback" not in result.err
    assert_nothing_is_left(driver)


@pytest.mark.parametrize(("outcome", "cause"), [thorough(*ABORT), HANG])
def test_from_python(hip, outcome, cause):
    result = hip.env(STANDIN_FAIL=f"bnorm_forward:{outcome}").python(FROM_PYTHON, f"{SMALL} --timeout 2")
    assert result.code == 0
    assert_crashed(*json.loads(result.out), cause)
    assert_nothing_is_left(hip)


@pytest.mark.parametrize("outcome", ["abort", "719"])
def test_a_batch_carries_on_with_a_fresh_device(hip, outcome):
    result = hip.env(STANDIN_FAIL=f"bnorm_forward:{outcome}").batch([SMALL, f"{SMALL} -b 1"])
    assert result.code == 4 and [record["status"] for record in result.records] == ["crashed", "passed"]


def test_a_later_crash_does_not_hide_a_wrong_result(hip):
    record = hip.env(STANDIN_FAIL="peak:abort").record(f"{SMALL} --rms-limit 0 --floor", code=1)
    assert record["status"] == "failed" and record["notes"][0].startswith("Afterwards: kernel peak: ")


def test_a_runtime_that_aborts_as_it_starts(hip):
    result = hip.env(STANDIN_FAIL="hipGetDeviceCount:abort")(f"{SMALL} --json -")
    assert result.code == 4 and "SIGABRT while starting" in result.records[0]["message"]


@pytest.mark.parametrize("function", ["hipMemcpy", thorough("hipFree"), thorough("hipModuleLoadData")])
def test_any_call_may_hang(hip, function):
    hip.env(STANDIN_FAIL=f"{function}:hang")(f"{SMALL} --timeout 2").assert_refused(4, "timed out after 2 s")


def test_a_runtime_that_hangs_as_it_starts(hip):
    impatient = hip.setting("mdriver.session.session.OPENING_S", 2.0).env(STANDIN_FAIL="hipStreamCreate:hang")
    impatient(SMALL).assert_refused(4, "timed out after 2 s while starting")
    assert_nothing_is_left(hip)


@pytest.mark.parametrize("number", [signal.SIGINT, thorough(signal.SIGTERM), signal.SIGKILL])
def test_no_worker_outlives_mdriver(hip, tmp_path, number):
    driver, log = hip.env(STANDIN_FAIL="bnorm_forward:hang"), tmp_path / "calls.log"
    with driver.start(f"{SMALL} --timeout 0") as process:
        assert eventually(lambda: log.exists() and "bnorm_forward" in log.read_text())
        assert len(driver.processes()) >= 3
        process.send_signal(number)
        assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    assert_nothing_is_left(driver)


def test_only_a_worker_forgoes_core_files(mdriver):
    mdriver.write("limit.py", "import resource; raise ValueError(resource.getrlimit(resource.RLIMIT_CORE)[0] == 0)")
    driver = mdriver.with_worker.injecting(injections.allow_core_files)
    driver(f"{SMALL} --solver limit.py").assert_refused(2, "ValueError: True")
    in_process = driver(f"{SMALL} --solver limit.py --in-process")
    in_process.assert_refused(2, f"ValueError: {resource.getrlimit(resource.RLIMIT_CORE)[1] == 0}")


def test_in_process_gives_the_same_verdict(mdriver):
    here, there = (mdriver.fresh.record(f"{SMALL} {option}") for option in ("--in-process", ""))
    assert here["checks"] == there["checks"] and here["status"] == "passed"
