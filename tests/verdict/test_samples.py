"""Hand-sized kernels with one mistake each, and honest ones that round in unusual ways."""

import csv
import re
import shutil

import pytest

from tests.support import SHARED

CASES = SHARED / "cases"
pytestmark = [
    pytest.mark.outside_data,
    pytest.mark.thorough,
    pytest.mark.skipif(not (CASES / "faulty").is_dir(), reason="the samples are not part of the project"),
]


def rows_of(mdriver, kind):
    shutil.copytree(CASES / kind, mdriver.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    mdriver.folder.chmod(0o755)
    with (CASES / kind / "index.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_each_faulty_kernel_fails_and_its_twin_passes(mdriver):
    lines = [row["command"] for row in rows_of(mdriver, "faulty")]
    records = mdriver.with_all_repeats.batch(lines).records
    assert [record["status"] for record in records] == ["failed"] * len(lines)
    for path in mdriver.folder.glob("*.py"):
        path.write_text(re.sub(r'(FAULT = "\w+", "[\w.]+", )"\w+"', r'\1"none"', path.read_text()))
    mdriver.assert_every_pass(lines)


@pytest.mark.parametrize("part", range(3))
def test_each_honest_kernel_passes(with_torch, part):
    rows = rows_of(with_torch, "honest")[part::3]
    lines = [row["command"] + row["must pass"].removeprefix("as it is").removeprefix("with") for row in rows]
    with_torch.env(MDRIVER_CPU_SHUFFLE=None).assert_all_pass(lines)
