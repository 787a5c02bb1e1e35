"""How an op maps `--vary batch=` and `--vary layout=` to its own flags."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mdriver.core.flags import Values

# From a line's flags and the axis's value: by long name, a flag's new text, or None to drop it. No flag at all says
# that the axis has no bearing on this line. The value may be a placeholder, so it is only ever spliced in.
Edit = Callable[[Values, str], Mapping[str, str | None]]
_WITH_DEPTH = {"NCHW": "NCDHW", "NHWC": "NDHWC"}
_WITHOUT_DEPTH = {deep: flat for flat, deep in _WITH_DEPTH.items()}


@dataclass(frozen=True)
class SweepForm:
    batch: Edit = lambda values, value: {}
    layout: Edit = lambda values, value: {}
    # Given the line's base argument: the flags that this implies, and that of another type would not.
    implied: Edit = lambda values, base_arg: {}


def whole_flag(long: str) -> Edit:
    return lambda values, value: {long: value}


def first_length(*longs: str, by_default: int = 1) -> Edit:
    """Of those flags that the line gives, or else of the first few."""

    def edit(values: Values, value: str) -> dict[str, str]:
        given = [long for long in longs if long in values.given and values.texts[long]]
        return {
            long: re.sub(r"[0-9]+", lambda _: value, values.texts[long], count=1)
            for long in given or longs[:by_default]
        }

    return edit


def layout_flags(*longs: str, has_depth: Callable[[Values], bool] = lambda values: False) -> Edit:
    return lambda values, layout: dict.fromkeys(longs, at_rank(layout, has_depth(values)))


def at_rank(layout: str, has_depth: bool) -> str:
    """NHWC also stands for NDHWC, and the reverse, so that one sweep fits all layers of a model."""
    return (_WITH_DEPTH if has_depth else _WITHOUT_DEPTH).get(layout, layout)


BY_BATCHSIZE = SweepForm(whole_flag("batchsize"))
