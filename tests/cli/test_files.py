"""Result files and dumps: nothing of the user's is lost."""

import numpy as np

from tests.support import SMALL, injections
from tests.support.result import read_records


def test_a_result_file_is_replaced_only_with_force_and_only_by_a_result(mdriver, tmp_path):
    path = tmp_path / "r.jsonl"
    path.write_text("earlier\n" * 1000)
    mdriver(f"{SMALL} --json r.jsonl").assert_refused(2, "r.jsonl exists", "--force")
    mdriver(f"{SMALL} -n 0 --json r.jsonl --force").assert_refused(2)
    mdriver(f"{SMALL} --solver none --json r.jsonl --force").assert_refused(2)
    mdriver(f"{SMALL} --device 9 --json r.jsonl --force").assert_refused(4)
    assert path.read_text() == "earlier\n" * 1000
    mdriver(f"{SMALL} --json r.jsonl --force").assert_passed()
    assert [record["status"] for record in read_records(path)] == ["passed"]


def test_a_mistyped_command_leaves_no_file_in_the_way(mdriver, tmp_path):
    mdriver(f"{SMALL} --solver none --json r.jsonl").assert_refused(2)
    assert not (tmp_path / "r.jsonl").exists()


def test_no_output_replaces_an_input(mdriver, tmp_path):
    (tmp_path / "list.txt").write_text(SMALL)
    (tmp_path / "link").symlink_to("list.txt")
    mdriver("batch list.txt --json link --force").assert_refused(2, "is an input")
    assert (tmp_path / "list.txt").read_text() == SMALL


def test_a_full_disk_exits_4_and_leaves_whole_records(mdriver, tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"bnorm -n -{n}\n" for n in range(400)))
    mdriver(SMALL).assert_passed()  # compiles, which the limit would stop
    result = mdriver.injecting(injections.limit_file_size, 100_000)("batch list.txt --json r.jsonl")
    assert result.code == 4 and result.err.splitlines()[-1].startswith("Error: --json: cannot write r.jsonl")
    assert 50 < len(read_records(tmp_path / "r.jsonl")) < 400
    mdriver(f"{SMALL} --json /dev/full").assert_refused(4, "No space left")


def test_full_stdout_is_no_wrong_result(mdriver):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert mdriver.fresh(SMALL, stdout=full).code == 4


def test_dump_has_logical_axes_in_float32_and_is_not_replaced(mdriver, tmp_path):
    line = "bnormbfp16fp32 -n 2 -c 3 -D 4 -H 5 -W 6 -L NDHWC -b 1 -V 0 --dump new/folder"
    mdriver(line).assert_passed()
    path = tmp_path / "new/folder/bwd.npz"
    with np.load(path) as dump:
        shapes = {name: array.shape for name, array in dump.items()}
        assert all(array.dtype == np.float32 and np.isfinite(array).all() for array in dump.values())
    full, each = (2, 3, 4, 5, 6), (1, 3, 4, 5, 6)
    assert shapes == {"x": full, "dy": full, "dx": full, "scale": each, "dscale": each, "dbias": each}
    before = path.read_bytes()
    mdriver(f"{line} --seed 1").assert_refused(2, "--force")
    assert path.read_bytes() == before
    mdriver(f"{line} --seed 1 --force").assert_passed()
    assert path.read_bytes() != before


def test_a_dump_that_fails_leaves_the_earlier_one(mdriver, tmp_path):
    line = "bnorm -n 32 -c 3 -m 1 --dump d --force"
    mdriver(line).assert_passed()
    before = (tmp_path / "d/train.npz").read_bytes()
    mdriver.injecting(injections.limit_file_size, 200_000)(line).assert_refused(4, "cannot write d/train.npz")
    assert [path.read_bytes() for path in (tmp_path / "d").iterdir()] == [before]


def test_a_mistake_in_a_batchs_own_arguments_is_told_once_and_replaces_nothing(mdriver, tmp_path):
    (tmp_path / "r.jsonl").write_text("earlier\n")
    for arguments, cause in (("-- -i x", "-i (--iter)"), ("--solver tourch", "did you mean torch?")):
        mdriver(f"batch - --json r.jsonl --force {arguments}", stdin=f"reduceint8\n{SMALL}\n{SMALL}").assert_refused(
            2, cause
        )
    assert (tmp_path / "r.jsonl").read_text() == "earlier\n"


def test_two_runs_do_not_share_a_result_file(mdriver):
    with mdriver.start(f"{SMALL} -i 1000000 --json r.jsonl") as first:
        try:
            assert next(line for line in first.stdout if line.startswith("PRNG seed"))
            mdriver(f"{SMALL} --json r.jsonl --force").assert_refused(2, "another run")
        finally:
            first.kill()


def test_records_never_take_the_place_of_the_tuning_database(mdriver, tmp_path):
    mdriver(f"{SMALL} -& 4 --json tuning.db").assert_refused(2, "is an input")
    assert not (tmp_path / "tuning.db").exists()
