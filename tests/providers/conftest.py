import shutil

import pytest

from tests.support import EXAMPLE


@pytest.fixture
def edit(tmp_path):
    """Changes a copy of the example."""
    shutil.copytree(EXAMPLE.parent, tmp_path / "mine", ignore=shutil.ignore_patterns("__pycache__"))

    def change(file, old, new):
        path = tmp_path / "mine" / file
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
        return path.read_text()[: path.read_text().index(new)].count("\n") + 1

    return change
