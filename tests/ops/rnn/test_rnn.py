"""What is particular to rnn and rnn_seq."""

import re

import numpy as np
import pytest

from tests.ops.rnn import injections
from tests.ops.rnn.cases import GRU, LSTM
from tests.ops.rnn.network import WIDTHS
from tests.support import SHARED
from tests.support.lines import LOGGED, in_every_type
from tests.support.tiers import thorough
from tests.verdict.suite import own

FIELD = SHARED / "cases/field.txt"
COARSEST_FIRST = ["bfp16", thorough("fp16"), thorough("")]


@pytest.mark.gpu
@pytest.mark.parametrize("suffix", COARSEST_FIRST)
def test_a_reverse_direction_that_starts_from_the_padding_fails(mdriver, suffix):
    change = "Sweep::step(alive,", "Sweep::step(alive || (round && unit.direction),"
    edits = [(f"rnn/{solver}.hip", *change) for solver in ("persistent", "stepwise")]
    (record,) = mdriver.assert_caught(edits, [f"rnn{suffix} {LSTM} -q 1 -F 1"])
    y = record["checks"][0]
    assert (y["name"], y["passed"]) == ("y", False)


@pytest.mark.thorough
@pytest.mark.parametrize("mode", ["tanh", "lstm", "gru"])
def test_the_bound_is_as_tight_on_500_steps_as_on_10(mdriver, mode):
    lines = [f"rnnbfp16 -m {mode} -n 2 -k {steps} {WIDTHS} -b 1" for steps in (10, 500)]
    limits = [record["checks"][0]["rms_limit"] for record in mdriver.assert_every_pass(lines, "--probes none")]
    assert all(long < 1.25 * short and long < 2**-7 for short, long in zip(limits[:3], limits[3:], strict=True))


@pytest.mark.thorough
def test_pytorch_passes_on_500_steps_and_on_24_layers(with_torch):
    lines = in_every_type(f"rnn{{}} -m lstm -n 2 -k 500 {WIDTHS} -b 1", f"rnn{{}} -m gru -n 3,2 -k 12 {WIDTHS} -l 24")
    with_torch.assert_every_pass(lines, "--solver torch --probes none")


def test_a_bound_that_would_admit_zeros_gives_no_verdict(mdriver):
    loose = mdriver.setting("mdriver.host_ref.rnn.estimate.DEVIATIONS", 1000)
    loose(f"rnnbfp16 {LSTM} -F 1").assert_refused(2, "could hide any y", "-V 0")


HIDDEN = f"rnn -m gru -n 160 -k 3 {WIDTHS} -l 2 -U 1 -P 0.5 --solver torch"


@pytest.mark.gpu
@pytest.mark.parametrize("forw", [1, thorough(2), thorough(4)])
def test_a_hidden_mask_is_judged_by_its_statistics(with_torch, forw):
    record = with_torch.record(f"{HIDDEN} -F {forw} --probes none")
    assert [check["passed"] for check in record["further_checks"] if check["coverage"] == "share"] == [True, True]
    for probability, factor in ((0, 1), (0.25, 1), *[(0.5, 0.5)] * (forw != 4)):  # dw would have to shrink with it
        faulty = with_torch.injecting(injections.change_pytorchs_dropout, probability, factor)
        assert "under dropout" in faulty.record(f"{HIDDEN} -F {forw} --probes none", code=1)["message"]


def test_a_hidden_mask_needs_its_allowance_and_a_small_one_gets_a_note(with_torch):
    result = with_torch(f"{HIDDEN} -F 1 -n 1").assert_passed()
    result.assert_lines("Note: a hidden mask must drop and keep 200 .*", "Check: .*, mask; allowed hidden-mask")
    assert with_torch.record(f"{HIDDEN} -F 1 -n 1 --strict", code=1)["admitted_by"][-1] == "hidden-mask"


@pytest.mark.parametrize("stores", ["y[:] = 0", "y *= 2"])
def test_a_hidden_mask_that_drops_little_admits_no_gross_mistake(mdriver, stores):
    line = own(mdriver, f"rnn {GRU} -l 2 -U 1 -P 0.01 -F 1 --probes none", stores=stores, allow=["hidden-mask"])
    assert "size against the mean" in mdriver.record(line, code=1)["message"]


def test_padding_that_is_multiplied_by_zero_fails(mdriver):
    line = own(mdriver, f"rnn {LSTM} -q 1 -F 4 --probes non-finite", stores="y += 0 * run.inputs['x'][-5]")
    assert "NaN in the padding" in mdriver.record(line, code=1)["message"]


@pytest.mark.thorough
def test_relus_that_dropout_takes_beyond_fp16_are_no_failure(mdriver):
    lines = [f"rnnfp16 -m relu -k 10 -n 16 -U 1 {flags}" for flags in ("-l 6 -P 0.9 -F 2", "-l 3 -P 0.99")]
    mdriver.assert_every_pass(lines, "--probes range,terms")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "flags",
    [
        "-n 40,17 -k 20 --solver persistent",  # several tiles, and twice round the ring
        thorough("-n 600,17 -k 18 -F 2 --solver persistent"),  # teams that take turns
        "-n 2 -k 260 -F 2 --solver stepwise",  # as a graph
        thorough("-n 2 -k 260 -F 2 --solver stepwise -J 1"),
    ],
)
def test_long_sweeps_verify_however_often_they_are_timed(mdriver, flags):
    mdriver.assert_every_pass([f"rnn -m lstm {WIDTHS} -r 1 -b 1 {flags}"], "--probes repeat -- -i 3")


@pytest.mark.gpu
def test_parts_of_w_need_not_be_aligned(mdriver):
    """The first has split sums that are no multiple of four, and the second rows that gemm must pad."""
    mdriver.assert_every_pass(
        ["rnn -n 19 -k 20 -W 2 -H 1 -l 2 -r 1 -b 1 -F 4", "rnnfp16 -n 64 -W 3 -H 67 -l 2 -F 2"], "--probes none"
    )


def test_dropout_has_no_effect_in_inference_or_without_its_switch(mdriver):
    lines = [f"rnn {GRU} -l 2 -F 1 {flags}" for flags in ("", "-c 1 -U 1 -P 0.5", "-U 1 -P 0.5")]
    plain, inference, training = mdriver.dumps(lines, "--probes none")
    assert np.array_equal(plain["hy"][0], training["hy"][0]) and not np.allclose(plain["hy"][1], training["hy"][1])
    assert np.isfinite(inference["y"]).all() and np.array_equal(plain["y"], inference["y"])
    mdriver(f"{lines[0]} -P 0.5 -V 0").assert_passed().assert_lines("Note: -P .* has no effect without -U 1.*")


def test_the_originals_notices_times_and_files(mdriver, tmp_path):
    result = mdriver(f"rnn {GRU} -n 3,2 -c 1 -t 1 -w 2 -i 2 -o 1 --probes none").assert_passed()
    result.assert_lines(
        "length of data sequence == 2 is short than time sequence == 4, padding the rest of data sequence with 2",
        "Warning: Inference type is only valid for Forward RNN! ",
        "Forward RNN time results:",
        *(rf"launch#{number}, host_time= [0-9.]+ ms, gpu_time= [0-9.]+ ms" for number in range(2)),
    )
    sizes = {path.name.removeprefix("dump_"): path.stat().st_size // 4 for path in tmp_path.glob("*.bin")}
    x, y, w = 9 * 12, 9 * 20, 60 * (12 + 20 + 2)
    assert sizes == {"in.bin": x, "wei.bin": w, "fwd_out_cpu.bin": y, "bwd_din_cpu.bin": x, "bwd_dwei_cpu.bin": w}
    assert "Elapsed" not in mdriver(f"rnn {GRU} -F 1 -t 1 -w 0 -V 0").assert_passed().out


@pytest.mark.parametrize("sequences", ["rnn -n 3,2 -q 0", "rnn_seq -n 2 -K 2,1 -a 0 -I 1"])
def test_the_bare_copy_of_a_logged_line_is_no_second_call(mdriver, sequences):
    line = f"{sequences} -W 8 -H 8 -l 1 -b 0 -m gru -p 0 -r 0 -k 2 -c 0 -F 1 -t 1 -w 1"
    log = [line, f"{LOGGED} {line}", f"{LOGGED} {line}", line, line, f"{LOGGED} {line}"]
    assert mdriver("extract -", stdin="\n".join(log)).lines == [f"3\t{line}"]


@pytest.mark.outside_data
@pytest.mark.skipif(not FIELD.exists(), reason="the reported lines are not part of the project")
@pytest.mark.thorough
def test_reported_lines_pass(mdriver):
    """But for the two large ones, which take a GPU."""
    mdriver.assert_all_pass(re.findall(r"^rnn -n 16 .*", FIELD.read_text(), re.MULTILINE))
