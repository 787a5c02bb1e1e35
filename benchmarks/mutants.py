"""How many mutants each rule catches. Run it in a checkout with the test extra: python -m benchmarks.mutants

MIOpenDriver's rule is its RMS figure against the op's limit, here on mdriver's data and on one call. A NaN fails it.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from mdriver.core.conditions import Conditions
from mdriver.host_ref import reference_for
from tests.verdict.suite import every_mutation

RULES = ("RMS alone", "first check", "with probes")


def records_of(lines: list[str]) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "mdriver", "batch", "-", "--backend", "cpu", "--json", "-", "--", "-i", "1"]
    done = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True, check=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


if __name__ == "__main__":
    mutations = every_mutation()
    with tempfile.TemporaryDirectory() as folder:
        records = records_of([mutation.line(Path(folder)) for mutation in mutations])
    counts: Counter[tuple[str, str]] = Counter()
    for mutation, record in zip(mutations, records, strict=True):
        limit_of = reference_for(mutation.problem, Conditions()).rms_limit_of
        by_rms = any(check["rms"] is None or check["rms"] > limit_of(check["name"]) for check in record["checks"])
        failed = record["status"] == "failed"
        for column, caught in zip(
            ("mutants", *RULES), (True, by_rms, failed and not record["probes"], failed), strict=True
        ):
            counts[mutation.mistake, column] += caught
            counts["all", column] += caught
    print(f"{'':28}" + "".join(f"{column:>13}" for column in ("mutants", *RULES)))
    for mistake in [*dict.fromkeys(mutation.mistake for mutation in mutations), "all"]:
        print(f"{mistake:28}" + "".join(f"{counts[mistake, column]:13}" for column in ("mutants", *RULES)))
