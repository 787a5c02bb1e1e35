"""Imports point downwards only."""

import ast
import importlib
import importlib.util
import re

import pytest

from tests.support import ROOT

LAYERS = (
    "cli api/checkup report/batch results/logs/capture/shrink session commands harness providers kernels host_ref "
    "ops core runtime base"
)
DEPTH = {package: depth for depth, layer in enumerate(LAYERS.split()) for package in layer.split("/")}


def packages_named_in(source, package):
    """By imports at any depth, and by the strings from which a lazy one is made."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "find_spec")):
            names = [text.value for text in ast.walk(node) if isinstance(text, ast.Constant)]
        for name in names:
            if (found := re.match(r"mdriver\.(\w+)", str(name))) and found[1] != "__version__":
                yield found[1] if found[1] in DEPTH else "api"  # the package's own names come from there


def test_every_package_has_its_layer():
    assert {path.parent.name for path in ROOT.glob("mdriver/*/__init__.py")} == set(DEPTH)
    assert {path.name for path in ROOT.glob("mdriver/*.py")} == {"__init__.py", "__main__.py"}


@pytest.mark.parametrize("package", DEPTH)
def test_it_imports_nothing_from_above(package):
    upwards = [
        (str(path.relative_to(ROOT)), other)
        for path in (ROOT / "mdriver" / package).rglob("*.py")
        for other in packages_named_in(path.read_text(), ".".join(path.parent.relative_to(ROOT).parts))
        if DEPTH[other] < DEPTH[package]
    ]
    assert not upwards


@pytest.mark.parametrize(
    "source",
    [
        "import mdriver.api.conv",
        "def late():\n    from mdriver.api import run",
        "from mdriver import api",
        "from mdriver import Plan",
        "from ..api import run",
        "importlib.import_module(f'mdriver.api.{name}')",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert list(packages_named_in(source, "mdriver.core")) == ["api"]
