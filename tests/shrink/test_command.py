"""--shrink through the command line, Python, batches and reports."""

import json
import re
import signal
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.conformance import spoilers
from tests.shrink.faulty import spoil_where, write_faulty
from tests.support import ROOT, injections
from tests.support.cluster import local_cluster
from tests.support.driver import eventually
from tests.support.result import read_records

ACTIV = "activ -n 3 -c 50 -H 4 -W 5 -F 1"
SMALLEST = "mdriver activ -n 1 -c 38 -H 1 -W 1 -F 1 "
BOUNDARY = "passes at -c 37, fails at -c 38"
WRONG = "if c > 37: y.flat[-1] += 1"
ONCE = "if problem is vars(np).setdefault('first_problem', problem): y += 1"


def shrunk(mdriver, fault, line=ACTIV, code=1, op="activ"):
    return mdriver.record(f"{line} {write_faulty(mdriver, fault, op)} --shrink", code)["shrunk"]


def test_it_ends_with_what_it_learnt_and_a_line_that_fails(mdriver, tmp_path):
    solver = write_faulty(mdriver, "if c > 37 and not problem.backward: y.flat[-1] += 1")
    result = mdriver(f"{ACTIV} -F 0 -i 7 --seed 5 --cold {solver} --probes repeat --shrink --json r.jsonl --dump d")
    forward, backward = read_records(tmp_path / "r.jsonl")
    command, runs = forward["shrunk"]["command"], forward["shrunk"]["runs"]
    assert (result.code, result.err, backward["shrunk"], forward["shrunk"]["complete"]) == (1, "", None, True)
    assert result.lines[-3:] == [f"Shrink: fwd by faulty, after {runs} runs", f"  {BOUNDARY}", f"  shrunk: {command}"]
    options = r"--seed 5 --backend cpu --threads \d+ --solver faulty.py --probes repeat"
    assert re.fullmatch(f"MDRIVER_CPU_SHUFFLE=1 {SMALLEST}{options}", command) and runs < 40
    assert mdriver.again(command).code == 1 and mdriver.again(command, "-c 37").code == 0
    assert np.load(tmp_path / "d/fwd.npz")["x"].shape == (3, 50, 4, 5)


def test_a_pass_is_left_alone(mdriver):
    line = f"{ACTIV} {write_faulty(mdriver, 'pass')} --shrink"
    assert mdriver(line).assert_passed().lines[-1] == "Note: --shrink has nothing to shrink."
    assert mdriver(f"{line} -V 0").assert_passed().lines[-1].endswith("it can find only a crash.")
    assert mdriver(f"{line}-limit 9").lines[-1] == "Note: --shrink-limit has no effect without --shrink."


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ("array('y', 1)[-1] = 0", "y: buffer overrun"),
        pytest.param("os.abort()", "died of SIGABRT", marks=pytest.mark.thorough),
    ],
)
def test_a_wrong_result_does_not_turn_into_another_failure(mdriver, other, named):
    driver = mdriver.with_worker if "abort" in other else mdriver
    found = shrunk(driver, f"y.flat[-1] += 1\nif c < 6: {other}", f"{ACTIV} --in-process")
    assert found["findings"] == [f"fails in another way at -c 5 ({named}), fails at -c 6"]


def test_a_probes_failure_is_looked_for_by_that_probe(mdriver):
    found = shrunk(mdriver, "if c > 37: y[np.isnan(y)] = 0\nif c < 9: y += 1")
    assert SMALLEST in found["command"] and found["command"].endswith(" --probes non-finite")
    assert found["findings"] == [BOUNDARY]


def test_a_crash_stays_a_crash_and_needs_no_verification(mdriver):
    fault = "if c > 2: print('dying', flush=True); os.abort()"
    result = mdriver.with_worker(f"{ACTIV} -V 0 {write_faulty(mdriver, fault)} --shrink")
    assert result.code == 4 and result.lines[-2] == "  runs at -c 2, fails at -c 3"
    assert result.err.count("dying\n") == 2  # once as it is printed, and once in the message
    assert " -c 3 " in result.lines[-1] and "-V 0" in result.lines[-1]


@pytest.mark.thorough
def test_a_hang_stays_a_hang(mdriver):
    fault = "if c > 2: time.sleep(600)\nelif c == 2: os.abort()"
    found = shrunk(mdriver.with_worker, fault, "activ -n 1 -c 4 -H 1 -W 1 -F 1 --timeout 4", code=4)
    assert found["findings"] == ["fails in another way at -c 2 (died of SIGABRT), fails at -c 3"]
    assert found["complete"] and "--timeout 4" in found["command"]


@pytest.mark.thorough
def test_a_race_is_followed(mdriver):
    fault = "if c > 37 and random.random() < 0.4: y.flat[-1] += 1"
    found = shrunk(mdriver.with_all_repeats, fault)
    assert SMALLEST in found["command"] and mdriver.with_all_repeats.again(found["command"]).code == 1


@pytest.mark.thorough
def test_what_earlier_trials_left_in_the_process_does_not_count(mdriver):
    fault = "os.environ['SEEN'] = seen = os.environ.get('SEEN', '') + 'x' * (c > 37)\nif seen: y.flat[-1] += 1"
    found = shrunk(mdriver.with_worker, fault)
    assert SMALLEST in found["command"] and found["findings"] == [BOUNDARY]


@pytest.mark.thorough
def test_a_limit_on_the_elements_is_named_after_few_runs(mdriver):
    found = shrunk(mdriver, "y.flat[2**18:] = -1", "activ -n 30 -c 20 -H 24 -W 50 -F 1")
    count = np.prod([int(length) for length in re.findall(r" -[ncHW] (\d+)", found["command"])])
    assert 2**18 < count < 1.06 * 2**18 and found["runs"] <= 30
    assert re.fullmatch(rf"x has {count} elements, .*: the limit is near 2\^18 elements", found["findings"][-1])


SLOW_BELOW = "y.flat[-1] += 1\nif h == 1: open('waiting', 'w').close(); time.sleep(600)"


def test_the_time_limit_ends_even_a_trial(mdriver):
    found = shrunk(mdriver.with_worker, SLOW_BELOW, f"{ACTIV} --timeout 0 --shrink-limit 0.5")
    assert not found["complete"] and ACTIV[:-5] in found["command"] and eventually(lambda: not mdriver.processes())
    assert found["findings"] == [
        "the time limit of 0.5 s ran out (--shrink-limit sets it), so this may not be the smallest"
    ]


@pytest.mark.thorough
@pytest.mark.parametrize("command", [ACTIV, "batch list.txt"])
def test_ctrl_c_leaves_the_best_line_so_far(mdriver, tmp_path, command):
    mdriver.write("list.txt", ACTIV)
    fault = "if h > 1: y.flat[-1] += 1\nif h == 2: open('waiting', 'w').close(); time.sleep(600)"
    with mdriver.start(f"{command} {write_faulty(mdriver, fault)} --shrink --json r.jsonl") as process:
        assert eventually((tmp_path / "waiting").exists)
        process.send_signal(signal.SIGINT)
        text = "".join(process.communicate())
    (record,) = read_records(tmp_path / "r.jsonl")
    assert process.returncode == 130 and "-n 1 -c 1 -H 4 -W 1" in record["shrunk"]["command"]
    assert f"interrupted, so this may not be the smallest\n  shrunk: {record['shrunk']['command']}\n" in text


def test_a_users_data_is_kept_only_if_the_failure_needs_it(mdriver, tmp_path):
    np.save(tmp_path / "x.npy", np.full((6, 9), 777, np.float32))
    line = "reduce -D 6,9 -R 0 -N 1 -d x.npy"
    found = shrunk(mdriver, "if x.flat[0] == 777: y += 1", line, op="reduce")
    assert found["findings"] == ["it needs your data, so the sizes stay", "passes without -d x.npy"]
    assert "reduce -D 6,9 -R 0 -d x.npy " in found["command"]
    found = shrunk(mdriver, "if c > 4: y += 1", line, op="reduce")
    assert found["findings"][0] == "it fails on generated data too" and "reduce -D 1,5 -R 0 --seed" in found["command"]


@pytest.mark.thorough
def test_a_failure_that_does_not_return_keeps_its_line(mdriver):
    record = mdriver.record(f"{ACTIV} {write_faulty(mdriver, ONCE)} --probes none --shrink", 1)
    assert record["shrunk"]["command"] == record["reproduce"] and not record["shrunk"]["complete"]
    assert record["shrunk"]["findings"] == ["it did not fail in the same way again, so this is the original problem"]


def test_too_little_memory_is_not_shrunk(mdriver):
    record = mdriver.record("activ -n 100000 -c 100000 -H 1000 -F 1 --shrink", 4)
    assert record["shrunk"] is None and "the machine's state" in record["notes"][-1]


def test_python_batches_and_reports(mdriver, tmp_path):
    solver = write_faulty(mdriver, WRONG)
    code = "import json, sys, mdriver; print(json.dumps(mdriver.run(sys.argv[1])))"
    (record,) = json.loads(mdriver.python(code, f"{ACTIV} {solver} --shrink").out)
    command = record["shrunk"]["command"]
    mdriver.write("list.txt", f"{ACTIV}\n{ACTIV} --shrink\n{ACTIV} -n 2\n")
    result = mdriver(f"batch list.txt {solver} --json r.jsonl")
    assert [one["shrunk"] for one in read_records(tmp_path / "r.jsonl")] == [record["shrunk"], None]
    assert result.code == 1 and SMALLEST in command and f"  {BOUNDARY}\n  shrunk: {command}\n" in result.err
    for name in ("r.md", "r.csv", "r.xml"):
        assert mdriver(f"report r.jsonl -o {name}").code == 0 and command in (tmp_path / name).read_text()


@pytest.mark.thorough
def test_each_solver_is_shrunk_by_itself(mdriver):
    faulty = mdriver.injecting(spoilers.spoil, spoilers.leave_the_last_result_unwritten)
    records = faulty("gemm -m 8 -n 8 -k 8 --solver all --probes none --shrink --json -").records
    assert len(records) > 1 and all(f"--solver {one['solver']} " in one["shrunk"]["command"] for one in records)


@pytest.mark.thorough
def test_a_failure_that_needs_a_search_keeps_it_and_the_trials_store_nothing(mdriver, tmp_path):
    faulty = mdriver.injecting(spoil_where, "job.selection.tuning.may_search and job.problem.count > 1")
    found = faulty.record("activ -n 1 -c 2 -H 1 -W 1 -F 1 --tuning_policy 4 --shrink", 1)["shrunk"]
    assert found["findings"][:2] == ["passes at -c 1, fails at -c 2", "passes without --tuning_policy 4"]
    assert "Tuning: removed 0 " in mdriver("activ -n 1 -c 1 -H 1 -W 1 -F 1 --tuning_policy 5").out


@pytest.mark.thorough
def test_a_stored_variant_is_named_for_the_smaller_problems(mdriver):
    line = "activ -n 1 -c 5 -H 1 -W 1 -F 1"
    tuning = mdriver.injecting(injections.handicap_in_races, injections.all_but_the_last)
    variant = tuning.record(f"{line} --tuning_policy 4")["variant"]
    faulty = mdriver.injecting(spoil_where, f"plan.variant == {variant} and job.problem.count > 1")
    found = faulty.record(f"{line} --shrink", 1)["shrunk"]
    assert " -c 2 " in found["command"] and found["findings"][-1].startswith("passes without --variant ")


@pytest.mark.thorough
def test_on_a_cluster_whose_workers_are_in_another_folder(mdriver, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with local_cluster(replace(mdriver, folder=elsewhere), 1) as (address, _):
        (record,) = mdriver.fresh.batch(
            [ACTIV], f"{write_faulty(mdriver, WRONG)} --scheduler {address} --shrink"
        ).records
    assert record["shrunk"]["findings"] == [BOUNDARY] and "--solver faulty.py" in record["shrunk"]["command"]


def test_a_function_among_several_solvers_on_loaded_data(mdriver, tmp_path):
    mdriver.write("f.py", "def good(x): return x.clip(0)\ndef bad(x): return x.clip(0) + (x.shape[1] > 37)")
    np.savez(tmp_path / "t.npz", x=np.ones((3, 50, 4, 5), np.float32))
    good, bad = mdriver(f"{ACTIV} --solver f.py:good,f.py:bad --load t.npz --shrink --json -").records
    assert good["shrunk"] is None and bad["shrunk"]["findings"] == ["it fails on generated data too", BOUNDARY]
    assert SMALLEST in bad["shrunk"]["command"] and bad["shrunk"]["command"].endswith("--solver f.py:bad")


@pytest.mark.thorough
def test_through_a_driver(mdriver):
    source = (ROOT / "tests/support/miopendriver_standin.py").read_text()
    mdriver.write("MIOpenDriver", f"#!{sys.executable} -S\n{source}").chmod(0o755)
    result = mdriver("conv -n 91 -c 4 -H 8 -W 8 -k 8 -u 2 --driver ./MIOpenDriver --shrink")
    assert result.code == 1 and result.lines[-2] == "  passes at -n 90, fails at -n 91"
    assert re.search(
        r"shrunk: .*/MIOpenDriver conv -n 91 -c 1 -H 1 -W 1 -k 1 .* -u 1 .* -F 2 -S 102 ", result.lines[-1]
    )


@pytest.mark.miopen
def test_faults_of_the_real_miopen(miopen):
    wrong = miopen.record("t5layernorm --input 8x300 -m 5 -F 2 --solver miopen --shrink", 1)["shrunk"]
    assert wrong["findings"] == ["passes at --input 1x256, fails at --input 1x257"]
    assert miopen.again(wrong["command"]).code == 1
    crash = miopen.record("ctc -l 3,0,2 --solver miopen --shrink", 4)["shrunk"]
    assert "ctc -n 1 -c 1 -k 1 -l 0 " in crash["command"] and "passes at -l 1, fails at -l 0" in crash["findings"]


@pytest.mark.miopen
def test_a_solver_of_miopen_is_not_followed_to_where_it_does_not_apply(miopen):
    """This one crashes as it compiles for a 1x1 filter, which its Find would never give it."""
    driver = miopen.env(STANDIN_ARCH="gfx1030").injecting(spoilers.spoil, spoilers.leave_the_last_result_unwritten)
    line = "conv -n 1 -c 1 -H 1 -W 2 -k 1 -y 1 -x 2 -F 1 --solver miopen:ConvOclDirectFwd --probes none --shrink"
    assert "does not run at -x 1, fails at -x 2" in driver.record(line, 1)["shrunk"]["findings"]


@pytest.mark.thorough
def test_a_slow_first_call_is_not_taken_for_the_hang(mdriver):
    fault = "if c > 1: time.sleep(600)\nelif not os.path.exists('compiled'): time.sleep(1.5); open('compiled', 'w')"
    driver = mdriver.with_worker.setting("mdriver.shrink.session_runner._HANG_S", 0.5)
    found = shrunk(driver, fault, "activ -n 1 -c 2 -H 1 -W 1 -F 1 --timeout 2", code=4)
    assert found["findings"] == ["passes at -c 1, fails at -c 2"] and "--timeout 2" in found["command"]
