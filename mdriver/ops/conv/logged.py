"""What MIOpen's logger leaves out of a convolution, or gets wrong."""

import re
from collections.abc import Iterator

from mdriver.core.log_form import LogForm, Logged, left_out


def _transposed_channels(line: Logged) -> Iterator[str]:
    channels, groups = line.value("-k") or "", line.value("-g") or "1"
    if line.value("-m") != "trans" or not re.fullmatch(r"[0-9]{1,9} [0-9]{1,9}", f"{channels} {groups}"):
        return
    if line.has_oldest_prefix:
        yield f"logs of this age lose the output channels of a transposed convolution; -k {channels} may be wrong"
    elif int(groups) > 1:
        line.change("-k", whole := str(int(channels) * int(groups)))
        yield f"a transposed convolution is logged with the -k of one group; changed -k {channels} to -k {whole}"


def _may_pad_its_output(line: Logged) -> bool:
    strides = {line.value(flag) for flag in ("-u", "-v", "--conv_stride_d")}
    return line.value("-m") == "trans" and not strides <= {None, "1"}


def _vectors(line: Logged) -> Iterator[str]:
    vectorised = [(flag, layout) for flag, layout in line.pairs if layout in ("NCHWc", "CHWNc")]
    if vectorised and re.fullmatch(r"[0-9]{1,9}", channels := line.value("-c") or ""):
        for flag, layout in vectorised:
            line.change(flag, layout.removesuffix("c"))
        line.change("-c", str(4 * int(channels)))
        line.add("-Z 1 -L 4")
        yield "the log counts vectors in -c, and leaves out their length; assumed -Z 1 -L 4"


def _without_solver_id(line: Logged) -> Iterator[str]:
    if re.fullmatch(r"[1-9][0-9]{0,2}", solver := line.value("-S") or ""):  # mdriver's own ids have four digits
        line.change("-S", None)
        yield f"-S {solver} names a solver of MIOpen; dropped it"


def _last_flag(line: Logged) -> str:
    return "-t" if line.has_oldest_prefix and not line.names_direction else ""


LOG_FORM = LogForm(
    "-n -c -H -W -k -y -x -p -q -u -v -l -j -F",
    _last_flag,
    [_transposed_channels, _vectors, left_out("the output padding", "none", _may_pad_its_output)],
    for_our_kernels=_without_solver_id,
)
