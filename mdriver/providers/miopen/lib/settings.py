"""The variables that MIOpen must find when it loads."""

import os

from mdriver.providers.miopen.lib import databases


def apply(may_search: bool) -> None:
    for name in ("MIOPEN_TF32_OVERRIDE", "NVIDIA_TF32_OVERRIDE"):  # the problem says what they came to
        os.environ.pop(name, None)
    databases.choose(may_search)
    os.environ.setdefault("MIOPEN_HIPDNN_FORWARDING", "disabled")  # or its solvers' names would mean nothing


def tuning_policy() -> int:
    """0 unless the variable holds a policy's number."""
    text = os.environ.get("MIOPEN_FIND_ENFORCE", "")
    return int(text) if text in ("1", "2", "3", "4", "5") else 0
