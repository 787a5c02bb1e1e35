"""A log is somebody else's text: it may say what to compute, but not what to load, write or delete.

Flags and options declare whether they are harmless. Whatever has not done so is refused.
"""

from collections.abc import Sequence

from mdriver.base.errors import MdriverError, UnsupportedError, UsageError
from mdriver.commands.lib.options import BY_NAME, VALUE_COUNTS
from mdriver.core.flags import split_at_equals
from mdriver.core.op import Op

_NEVER_TAKEN = "never taken from a log or a script"


def refusal(op: Op, base_arg: str, words: Sequence[str]) -> MdriverError | None:
    rest = iter(words)
    for word in rest:
        name, equals, value = split_at_equals(word)
        declared = BY_NAME.get(name) or op.flags.by_token(name)
        if declared is None and base_arg in op.base_args:
            return UsageError(f"{op.flags.why_unknown(name, BY_NAME)} (what is unknown is {_NEVER_TAKEN})")
        if declared is None:
            return UnsupportedError(f"mdriver lacks {base_arg}, and does not know its {name}, which is {_NEVER_TAKEN}")
        if not declared.is_harmless(value if equals or not VALUE_COUNTS.get(name, 1) else next(rest, "")):
            return UsageError(
                f"{name} may load code or write files, or delete what is stored, so it is {_NEVER_TAKEN}; "
                "if you mean it, give it to `mdriver batch` or put the line in a command file"
            )
    return None
