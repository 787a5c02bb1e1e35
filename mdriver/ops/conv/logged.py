"""What MIOpen's logger leaves out of a convolution, or gets wrong."""

import re
from collections.abc import Iterator

from mdriver.core.log_form import LogForm, Logged


def _transposed_channels(line: Logged) -> Iterator[str]:
    channels, groups = line.value("-k") or "", line.value("-g") or "1"
    if line.value("-m") != "trans" or not re.fullmatch(r"[0-9]{1,9} [0-9]{1,9}", f"{channels} {groups}"):
        return
    if line.has_oldest_prefix:
        yield f"logs of this age lose the output channels of a transposed convolution; -k {channels} may be wrong"
    elif int(groups) > 1:
        line.change("-k", whole := str(int(channels) * int(groups)))
        yield f"a transposed convolution is logged with the -k of one group; changed -k {channels} to -k {whole}"


def _solver_id(line: Logged) -> Iterator[str]:
    if (solver := line.value("-S")) not in (None, "0", "-1"):
        line.change("-S", None)
        yield f"-S {solver} names a solver of MIOpen; dropped it"


def _last_flag(line: Logged) -> str:
    return "-t" if line.has_oldest_prefix and not line.names_direction else ""


LOG_FORM = LogForm("-n -c -H -W -k -y -x -p -q -u -v -l -j -F", _last_flag, [_transposed_channels, _solver_id])
