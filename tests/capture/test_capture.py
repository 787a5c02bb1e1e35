"""mdriver capture"""

import importlib.util
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.capture.expected import assert_has, canonical, layers, read_counted

HERE = Path(__file__).parent
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")


@needs_torch
@pytest.mark.gpu
def test_a_step_of_training_gives_its_layers_and_they_replay(mdriver, tmp_path):
    result = mdriver(f"capture -o model.txt -- {sys.executable} {HERE}/model.py {'cpu' if mdriver.on_cpu else 'cuda'}")
    assert result.code == 7 and re.fullmatch(r"-\d+\.\d\d\n", result.out) and "on stderr\n" in result.err
    found = read_counted(text := (tmp_path / "model.txt").read_text())
    assert_has(found, {**layers("bfp16"), canonical("adamw -d 4x3x3x3 -W 0.01"): 1})
    assert [modules for command, (_, modules) in found.items() if command.startswith("bnorm")] == [
        ["Net.blocks.0.1", "Net.blocks.1.1"],
        ["Net.blocks.1.1", "Net.blocks.0.1"],
    ]
    # PyTorch builds a GRU from products and sigmoids, none of which may count a second time.
    assert [command.split()[0][:7] for command, (_, modules) in found.items() if "Net.recurrent" in modules] == [
        "rnn_seq"
    ] * 3

    left_out = re.findall(r"^# +([\d.]+)% +(\d+)  (\w+)", text, re.M)
    total = int(re.search(r"^# Operators without a command, [\d.]+% of (\d+) calls", text, re.M)[1])
    assert ("1", "gelu") in [one[1:] for one in left_out] and result.err.endswith(text.splitlines()[-1][2:] + "\n")
    assert [share for share, *_ in left_out] == sorted(
        (f"{100 * int(n) / total:.1f}" for _, n, _ in left_out), key=float
    )[::-1]

    assert mdriver("extract model.txt").out == "".join(line for line in text.splitlines(True) if line[0] != "#")
    table = mdriver("batch model.txt --op activ --json run.jsonl -- -i 1 --probes none").assert_passed()
    assert "blocks.0.2 and 1 more" in table.out and "blocks.0.2 and 1 more" in mdriver("report run.jsonl").out


@needs_torch
@pytest.mark.thorough
def test_a_program_behaves_as_without_it(mdriver, tmp_path):
    alone = subprocess.run([sys.executable, HERE / "habits.py"], capture_output=True, text=True, check=True)
    result = mdriver(f"capture -o habits.txt -- {sys.executable} {HERE}/habits.py")
    assert (result.code, result.out) == (0, alone.stdout), result.err
    found = read_counted((tmp_path / "habits.txt").read_text())
    calls = {11: 1, 12: 1, 13: 1, 15: 1, 16: 2, 17: 0, 20: 3, 22: 1}
    expected = {canonical(f"gemm -m 2 -n {n} -k {n} -v 1"): count for n, count in calls.items()}
    assert_has(
        found,
        expected
        | {canonical("gemm -m 2 -n 14 -k 14"): 0, canonical("rnn -m lstm -n 2,2,1 -k 3 -W 21 -H 5 -b 1 -F 1"): 1},
    )
    network = "rnn_seq -m gru -n 2 -k 3 -I 2 -W 24 -H 5 -b 1 -F"
    others = {f"{network} 1": 2, f"{network} 2": 1, f"{network} 4": 1, "ctc -n 2 -k 4,3 -l 2,1 -c 25 -m 0": 1}
    assert_has(found, {canonical(line): count for line, count in others.items()})
    assert "SGD.step" in result.err


@needs_torch
@pytest.mark.thorough
def test_a_program_that_is_stopped_keeps_its_calls_and_those_of_its_children(mdriver, tmp_path):
    mdriver.write(
        "endless.py",
        """
        import os, time, torch
        child = os.fork()
        torch.ones(2, 3) @ torch.ones(3, 4)
        if not child:
            os._exit(0)
        os.wait()
        print("ready", flush=True)
        time.sleep(60)
        """,
    )
    with mdriver.start(f"capture -o out.txt -- {sys.executable} endless.py") as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert read_counted((tmp_path / "out.txt").read_text()) == {canonical("gemm -m 2 -n 4 -k 3"): (2, [])}


def test_a_program_without_pytorch_runs_with_its_own_startup_and_replaces_nothing(mdriver, tmp_path):
    mdriver.write("own/sitecustomize.py", "print('own')"), mdriver.write("out.txt", "precious")
    program = f"{sys.executable} -c 'import sys; print(input(), sys.argv[1:]); sys.exit(3)' -o --force"
    result = mdriver.ahead_on_path(tmp_path / "own")(f"capture -o out.txt --force {program}", stdin="typed\n")
    assert (result.code, result.out) == (3, "own\ntyped ['-o', '--force']\n")
    assert "no Python in it imported PyTorch" in result.err and (tmp_path / "out.txt").read_text() == "precious"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-o train.py -- touch ran", "add --force"),
        ("-o train.py --force -- touch ran train.py", "is an input"),
        ("-o no/where.txt -- touch ran", "cannot write"),
        ("-o - -- touch ran", "stdout is the program's"),
        ("-- touch ran", "--output"),
        ("-o out.txt", "PROGRAM"),
        ("-o out.txt -- train.py", "did you mean python train.py?"),
    ],
)
def test_bad_usage_is_refused_before_the_program_runs(mdriver, tmp_path, line, cause):
    mdriver.write("train.py", "precious")
    mdriver(f"capture {line}").assert_refused(2, cause)
    assert not (tmp_path / "ran").exists() and (tmp_path / "train.py").read_text() == "precious"
