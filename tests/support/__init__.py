"""What the tests share: the driver that runs mdriver, its fork server, injections and stand-ins."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/samples"
EXAMPLE = ROOT / "examples/my_solver.py"
SHARED = ROOT.parent / "shared"  # not part of the project
SMALL = "bnorm -n 4 -c 3 -H 6 -W 6 -m 1"
