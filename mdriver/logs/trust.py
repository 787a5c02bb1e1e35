"""A log is somebody else's text: it may say what to compute, but not what to load or where to write."""

from collections.abc import Sequence
from itertools import pairwise

from mdriver.base.errors import UsageError
from mdriver.harness.settings import names_a_file

_OUR_OPTIONS = ("--clang", "--kernel-dir", "--driver", "--json", "--dump", "--force")
_LONG_FLAGS = ("--dump_output", "--dump_root", "--verification_cache")
# Also of ops that only an installed MIOpenDriver runs.
_LETTERS = {"conv": "oC", "pool": "l", "reduce": "o", "dropout": "o", "rnn": "oC", "rnn_seq": "oC", "ctc": "oC"}


def refusal(op: str, flags: Sequence[str]) -> UsageError | None:
    letters = tuple(f"-{letter}" for letter in _LETTERS.get(op, ""))
    for word, following in pairwise([*flags, ""]):
        name, equals, value = word.partition("=")
        value = value if equals and name.startswith("--") else following
        loads = name == "--solver" and names_a_file(value)
        switched_off = value == "0" and name in ("-o", "--dump_output")
        # The original looks at one letter only, so that it takes -output for -o.
        if loads or name in _OUR_OPTIONS or ((name in _LONG_FLAGS or name.startswith(letters)) and not switched_off):
            return UsageError(
                f"{name} loads code or writes files, so it is never taken from a log or a script; "
                "if you mean it, give it to `mdriver batch` or put the line in a command file"
            )
    return None
