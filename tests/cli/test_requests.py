"""Parsing touches nothing."""

import pytest

from mdriver.commands.lib.request import read_request

FOLDER_MAKERS = ["conv -n 1 -c 2 -H 4 -W 4 -k 2 -F 1 -C new", "pool --input 2x3x11x12 -p 1 -q 1 -v 2 -u 2 -F 1 -l new"]


@pytest.mark.parametrize("line", FOLDER_MAKERS)
def test_a_folder_is_made_only_when_a_pass_runs(mdriver, amd_compiler, tmp_path, monkeypatch, line):
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        assert read_request([*line.split(), "--dump", "dumps", "--json", "r.jsonl"]).jobs
    assert not list(tmp_path.iterdir())
    amd_compiler("compile - --arch gfx942 --compute-units 304 -o kernels", stdin=line).assert_passed()
    assert [path.name for path in tmp_path.iterdir()] == ["kernels"]
    mdriver(line).assert_passed()
    assert list(tmp_path.glob("new/*"))


def test_lines_that_are_merged_keep_their_folder(mdriver, tmp_path):
    (record,) = mdriver.batch([f"{FOLDER_MAKERS[0]} -V {verify}" for verify in (0, 1)]).records
    assert (record["status"], record["calls"]) == ("passed", 2) and list(tmp_path.glob("new/*"))
