"""The logger leaves out the last comma but one of every list, so 128x64 prints as `12864,`."""

import itertools
import math
import re
from collections.abc import Sequence

from mdriver.base.errors import UnsupportedError
from mdriver.core.log_form import as_the_driver_names, cut_off
from mdriver.ops.getitem.problem import MOST_INDEXED
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.shapes import Shape

_LIST = r"(?:[0-9]{1,38},){1,24}"
_LINE = re.compile(
    rf"-doutput (?P<dy>{_LIST}) (?P<indices>(?:-index[0-9] {_LIST} )+)-dx (?P<dx>{_LIST}) "
    rf"-dims(?P<axes>(?:[0-9]+,){{1,{MOST_INDEXED}}}) "
    r"-slice(?P<slices>[-0-9,]*) -offset(?P<offset>[0-9]{1,10}) -F [12](?= |$)"
)


def rewritten(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The shapes must fit each other, which mostly leaves one way to part their digits."""
    if "-doutput" not in words[1:2]:
        return list(words), []
    if not (found := _LINE.match(" ".join(words[1:]))):
        raise cut_off("it lacks some of -doutput, -index1, -dx, -dims, -slice, -offset and -F")
    if found["slices"]:
        raise UnsupportedError("the log has only the first numbers of getitem's slices, so it cannot be replayed")
    axes, offset = tuple(map(int, found["axes"].replace(",", ""))), int(found["offset"])
    indices = found["indices"].split()[1::2]
    counts = {math.prod(shape) for shape in _readings(indices[0])}
    fitting = [
        (dy, dx)
        for dy, dx in itertools.product(_readings(found["dy"]), _readings(found["dx"]))
        if len(dy) > axes[0]
        and len(dx) > axes[-1]
        and dy[axes[0]] in counts
        and dy == (*(view := (dx[0] - offset, *dx[1:]))[: axes[0]], dy[axes[0]], *view[axes[-1] + 1 :])
    ]
    if len(fitting) != 1:
        ways = " or ".join(f"-O {joined(dy)} -N {joined(dx)}" for dy, dx in fitting[:3]) or "no shapes that fit"
        raise UnsupportedError(f"the log runs getitem's lengths together, and they read as {ways}")
    ((dy, dx),) = fitting
    flags = (
        f"-O {joined(dy)} -D {','.join([str(dy[axes[0]])] * len(indices))} -N {joined(dx)} -1 {len(indices)} "
        f"-2 {len(axes)} -3 {','.join(map(str, axes))} -6 {offset} -F 2"
    )
    note = "the log runs getitem's lengths together; assumed the only shapes that fit, and random indices"
    return [
        as_the_driver_names(words[0]),
        *flags.split(),
        *words[1 + len(found[0].split()) :],
    ], [note]


def _readings(text: str) -> list[Shape]:
    *whole, last = text.removesuffix(",").split(",")
    ends = [(last[:cut], last[cut:]) for cut in range(1, len(last)) if last[cut] != "0"]
    return [tuple(map(int, (*whole, *end))) for end in ends + [(last,)] * (not whole)]
