"""--driver, and the replay of logs, on what the real MIOpenDriver prints."""

import re

import pytest

from mdriver.logs import read_commands
from mdriver.ops import all_ops, find_op
from tests.support import real_driver
from tests.support.lines import problems_of

CONV, BNORM = "-n 2 -c 4 -H 6 -W 7 -k 6 -y 3 -x 2", "-n 4 -c 3 -H 6 -W 7 -m 1"
RNN = "-n 4 -W 8 -H 8 -k 3 -l 2"
# Each with its passes, which pass unless they say otherwise.
CALLS = {
    f"conv {CONV} -p 1 -u 2 -j 2 -F 1 -S 91": "fwd",
    f"convfp16 {CONV} -I NHWC -O NHWC -f NHWC -g 2": "fwd bwd wrw",
    f"conv {CONV} --in_d 5 --fil_d 2 --spatial_dim 3 -F 2 -S 97": "bwd",
    f"conv {CONV} -m trans -g 2 -u 2 -v 2 -Y 1 -F 1 -S 0": "fwd",
    "conv -n 2 -c 8 -H 9 -W 9 -k 8 -y 1 -x 1 -b 1 -S 0": "fwd bias_fwd bwd wrw bias_bwd",
    f"conv {CONV} -f GNC01 -I NGC01 -O NGC01 -F 4 -S 102": "wrw",
    f"conv {CONV} -F 1 -S 110": "fwd:unsupported",
    f"convfp16 {CONV} -k 8 -F 1 -Z 1 -L 4": "fwd:unsupported",
    f"convint8 {CONV} -F 1 -S 85": "fwd:failed",
    f"bnorm {BNORM} -F 1 -s 1 -r 1 -L NHWC": "train",
    f"bnorm {BNORM} -F 1 -s 1": "train",
    f"bnormfp16 {BNORM} -F 1 -r 1": "train",
    f"bnorm {BNORM} -F 2 -r 1 -I 0": "infer",
    f"bnorm {BNORM} -F 0 -b 1 -s 1": "bwd",
    f"bnormfp16 {BNORM} --forw 0 -b 1 -r 1": "bwd",
    f"bnorm {BNORM} -m 0 -F 0 -b 1 -s 1": "bwd:crashed",
    f"bnormfp16fp32 {BNORM} -F 1 -V 0": "train:unsupported",
    f"bnorm {BNORM} -f 3": "train:invalid",
    "activ -n 2 -c 3 -H 4 -W 5 -m 6 -A 0.5 -B 0.1234567 -G 2": "fwd bwd",
    "softmax -n 2 -c 5 -H 3 -W 4 -a 2 -m 0": "fwd bwd",
    "softmax -n 2 -c 5 -H 3 -W 4 -A 1e-7 -F 1": "fwd",
    "pool -W 2x3x20x20 -y 2 -v 2 -p 1 -M 1 -F 2": "bwd",
    "poolfp16 -W 2x3x4x8x9 -Z 2 -s 2 -m avg": "fwd bwd",
    "lrn -n 2 -c 7 -H 4 -W 5 -m cross -N 3 -K 2": "fwd bwd",
    "lrnfp16 -n 2 -c 8 -H 8 -W 8 -m cross": "fwd bwd:failed",
    "tensorop -n 2 -c 3 -H 4 -W 5 -o 1 -v 0.5": "fwd",
    "tensorop -n 2 -c 3 -H 4 -W 5 -o 2 -A 2": "fwd:failed",
    "gemm -m 16 -n 12 -k 20 -B 0.5": "fwd",
    "dropout -d 4,8,8 -p 0.25 -l 3 -F 2": "bwd",
    "reduce -D 4,1,6 -R 2 -O 3 -I 1": "fwd",
    "reducefp64 -D 4,5,6 -R 0 -O 5 -A 2": "fwd",
    "layernorm -X 4x8x16 -o 1 -m 1 -e 0.001": "fwd",
    "layernormfp16 -N 4 -C 0 -H 0 -W 64 -o 1 -F 0": "fwd bwd:unsupported",
    "addlayernormbfp16 -X 4x8x16 -o 2 -m 3": "fwd",
    "groupnorm -n 8 -c 16 -D 0 -H 4 -W 5 -g 4": "fwd",
    "t5layernorm -X 4x256 -F 2 -m 5": "bwd",
    "t5layernorm -X 32x300 -F 0 -m 5": "fwd bwd:failed",
    "CBAInfer -n 2 -c 4 -H 6 -W 6 -k 4": "fwd:unsupported",
    "rnn -m lstm -k 3": "fwd bwd wrw",
    f"rnn {RNN} -m gru -F 4 -i 3": "wrw",
    f"rnn_seq {RNN} -m lstm -F 2": "bwd",
    "ctc -n 2 -k 6,5 -l 2,3 -c 4": "fwd",
    "catfp16 -1 2x32x128x128 -2 2x32x128x128": "fwd",
    "adamw -d 64x32": "fwd",
    "transformersadamw -d 64x32": "fwd",
    "getitem": "bwd",
    "glu -D 8x64 -F 2": "bwd",
    "rope -X 2x8x4x16 -F 0": "fwd bwd",
    "prelu -D 4x8x16 -F 2": "bwd",
    "kthvalue -D 8x400 -d 1": "fwd",
    "reducecalculation -X 16x8x32 -R 0": "fwd",
    "reduceextreme -X 16x8x32 -R 0 -O 3": "fwd",
    "softmarginloss -D 8x16 -F 0": "fwd bwd",
    "multimarginloss -D 22x12": "fwd",
    "sum -n 4": "fwd:unsupported",
}


@pytest.fixture
def real(mdriver, pytestconfig):
    mdriver.write("MIOpenDriver", "").chmod(0o755)
    program = pytestconfig.getoption("--record-driver")
    return mdriver.injecting(real_driver.record, program) if program else mdriver.injecting(real_driver.replay)


def batch(real, lines):
    return by_line_number(real.batch(lines, "--driver ./MIOpenDriver").records, len(lines))


def by_line_number(records, count):
    assert all(record["time_ms"] for record in records if record["status"] == "passed")
    return [[r for r in records if r["source"] == f"stdin:{number}"] for number in range(1, count + 1)]


def passes_of(records):
    return " ".join(f"{record['pass']}:{record['status']}".removesuffix(":passed") for record in records)


def log_of(line):
    """What the library logged in the runs that began as this line."""
    added = rf"(?:\w+=0 )?{re.escape(line)}(?: -F \d| -s 1 -r 0| -I \w+)*(?: -t 1)?(?: -w 1)? -V 1.*"
    runs = (said for words, said in real_driver.read_sample().items() if re.fullmatch(added, words))
    return list(dict.fromkeys(text for said in runs for text in said["err"] if ": Command [" in text))


def test_every_op(real):
    assert {find_op(line.split()[0]) for line in CALLS} == set(all_ops())
    by_line = dict(zip(CALLS, batch(real, list(CALLS)), strict=True))
    assert {line: passes_of(records) for line, records in by_line.items()} == CALLS
    (naive, *_), (tensorop,) = by_line[list(CALLS)[1]], by_line["tensorop -n 2 -c 3 -H 4 -W 5 -o 1 -v 0.5"]
    assert naive["solver"] == "ConvDirectNaiveConvFwd" and "with its reference on the CPU" in naive["notes"][0]
    said = real_driver.read_sample()["tensorop -n 2 -c 3 -H 4 -W 5 -o 1 -v 0.5 -t 1 -V 1"]["out"]
    assert f"GPU Kernel Min Time Tensor Op Elapsed: {tensorop['time_ms']:f} ms" in said
    assert "last call" in by_line["pool -W 2x3x20x20 -y 2 -v 2 -p 1 -M 1 -F 2"][0]["notes"][-1]


def test_a_logged_line_comes_back_as_its_call_or_with_a_note_on_what_was_left_out(tmp_path):
    exact = noted = 0
    for call in (call for call in CALLS if call.split()[0] in find_op(call.split()[0]).base_args and log_of(call)):
        ours = re.sub(r" -S \d+", "", call)
        # A backward pass was run after its forward pass.
        called = {one.command for line in (ours, re.sub("-F 2$", "-F 0", ours)) for one in problems_of(line)}
        (tmp_path / "log").write_text("\n".join(log_of(call)))
        for line in read_commands([tmp_path / "log"], print):
            (problem,) = problems_of(line.text)
            assert problem.command in called or re.search("assumed|rounded", str(line.repairs)), (call, line)
            exact, noted = exact + (problem.command in called), noted + (problem.command not in called)
    assert exact > 25 and noted > 5


def test_the_driver_replays_its_own_logs(real):
    log = [text for call, passes in CALLS.items() if ":" not in passes for text in log_of(call)]
    records = [record for of_line in batch(real, log) for record in of_line]
    others = {record["command"].split()[0]: record["status"] for record in records if record["status"] != "passed"}
    # Its shape is missing, and the library refuses the driver's default.
    assert others == {"reducecalculation": "crashed"} and len(records) > 50


def test_a_pass_is_by_the_solver_that_was_named(real):
    line, only = f"conv {CONV} -F 1", "MIOPEN_DEBUG_FIND_ONLY_SOLVER"
    naive = f"{only}=ConvDirectNaiveConvFwd {line}"
    outcomes = {
        f"{only}=GemmFwdRest {line}": ("passed", "GemmFwdRest"),
        naive: ("passed", "ConvDirectNaiveConvFwd"),
        f"{naive} -S 0": ("invalid", "GemmFwdRest"),
        f"{line} -S GemmFwdRest": ("passed", "GemmFwdRest"),
        f"{line} -S GemmFwdRst": ("invalid", "GemmFwdRest"),
    }
    records = [record for (record,) in batch(real, list(outcomes))]
    assert [(record["status"], record["solver"]) for record in records] == list(outcomes.values())
    assert records[-1]["message"] == "the driver ran GemmFwdRest, and not GemmFwdRst"


def test_a_single_command(real):
    result = real("t5layernorm -X 32x300 -F 0 -m 5 --driver ./MIOpenDriver --json r.jsonl").assert_lines(
        "MIOpenDriver t5layernorm -X 32x300 .*",
        "Backward T5LayerNorm dw FAILED: .*",
        "Device: miopendriver, .*; kernels by MIOpen",
        "Check: fwd: passed",
        "Check: bwd: FAILED",
        "  reproduce: .*MIOpenDriver t5layernorm -X 32x300 -F 0 -m 5 -t 1 -V 1",
    )
    assert result.code == 1 and real("compare r.jsonl r.jsonl").lines[-1].startswith("2 in all")
    assert real("rnn -m lstm -k 3 --driver=./MIOpenDriver").code == 0
    code = "import mdriver; print(*(r['status'] for r in mdriver.run('sum -n 4 --driver ./MIOpenDriver')))"
    assert real.python(code).out == "unsupported\n"


@pytest.mark.miopen
def test_the_live_driver_gives_the_verdicts_of_the_sample(miopen, miopen_folder):
    chosen = ("-S 91", "-S 110", "convint8", "-F 1 -s 1", "-m 0 -F 0", "-f 3", "softmax", "gemm", "t5layernorm", "sum")
    calls = {line: passes for line, passes in CALLS.items() if any(part in line for part in chosen)}
    records = miopen.batch(calls, f"--driver {miopen_folder}/bin/MIOpenDriver").records
    assert dict(zip(calls, map(passes_of, by_line_number(records, len(calls))), strict=True)) == calls
    assert {(record["versions"]["miopen"], record["arch"]) for record in records} == {("3.4.0", "gfx942")}
