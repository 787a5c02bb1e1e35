"""What MIOpen's logger leaves out or gets wrong."""

import re
from collections.abc import Callable, Iterator, Sequence

from mdriver.logs.logger import Logged

_FUSIONS_WITH_AN_ACTIVATION = ("0", "1", "2", "4", "5")
# About a million elements, for each rank.
_DROPOUT_SHAPES = {"1": "1048576", "2": "1024,1024", "3": "64,128,128", "4": "32,32,32,32", "5": "16,16,16,16,16"}


def repair(line: Logged) -> tuple[str, ...]:
    """Says what it did. Raises if the line was cut off."""
    return (*line.complete(), *(note for step in _BY_OP.get(line.op, ()) for note in step(line)))


def _transposed_channels(line: Logged) -> Iterator[str]:
    channels, groups = line.value("-k") or "", line.value("-g") or "1"
    if line.value("-m") != "trans" or not re.fullmatch(r"[0-9]{1,9} [0-9]{1,9}", f"{channels} {groups}"):
        return
    if line.is_of_the_oldest:
        yield f"logs of this age lose the output channels of a transposed convolution; -k {channels} may be wrong"
    elif int(groups) > 1:
        line.change("-k", whole := str(int(channels) * int(groups)))
        yield f"a transposed convolution is logged with the -k of one group; changed -k {channels} to -k {whole}"


def _solver_id(line: Logged) -> Iterator[str]:
    if (solver := line.value("-S")) not in (None, "0", "-1"):
        line.change("-S", None)
        yield f"-S {solver} names a solver of MIOpen; dropped it"


def _absent_axes(line: Logged) -> Iterator[str]:
    if added := " ".join(flags for flags in ("-D 0", "-H 0", "-W 1") if line.value(flags[:2]) is None):
        line.add(added)
        yield f"an axis that is absent from a log does not exist, but would get a default; added {added}"


def _rank_for_shape(line: Logged) -> Iterator[str]:
    if shape := _DROPOUT_SHAPES.get(rank := line.value("-d") or ""):
        line.change("-d", shape)
        yield f"the log gives only the rank of dropout's tensor, -d {rank}; assumed the shape -d {shape}"


def _pooling_direction(line: Logged) -> Iterator[str]:
    if line.value("-F") == "0":
        line.change("-F", "2")
        yield "a backward pooling call is logged as -F 0, which would run both passes; changed it to -F 2"


def _fp64_scalars(line: Logged) -> Iterator[str]:
    if line.base_arg == "reducefp64":
        line.change("-A", "1")
        line.change("-B", "0")
        yield "the log has only half of the bits of fp64's alpha and beta; assumed -A 1 -B 0"


def _fusion_type(line: Logged) -> Iterator[str]:
    if line.value("-J") not in (None, "2"):
        return
    if line.base_arg == "CBAInferfp16":
        line.base_arg = "CBAInferbfp16"
        yield "this form of line says CBAInferfp16 for bf16 tensors; changed it to CBAInferbfp16"
    elif line.base_arg == "CBAInfer":
        yield "this form of line says CBAInfer for fp16 tensors too; assumed fp32"


def _fusion_modes(line: Logged) -> Iterator[str]:
    fusion = line.value("-J", "-F")
    if fusion == "2" and line.value("-M") is None:
        line.pairs = [("-M" if flag == "-m" else flag, value) for flag, value in line.pairs]
        yield "the bnorm mode is logged in the activation's letter; changed -m to -M"
    if fusion in _FUSIONS_WITH_AN_ACTIVATION and line.value("-m") is None:
        yield "a fusion's activation is not logged; assumed relu"
    if fusion in ("0", "1", "3") and line.value("-M") is None:
        line.add("-M 1")
        yield "the bnorm mode after a convolution is not logged; assumed the usual one, and added -M 1"


_BY_OP: dict[str, Sequence[Callable[[Logged], Iterator[str]]]] = {
    "conv": (_transposed_channels, _solver_id),
    "groupnorm": (_absent_axes,),
    "dropout": (_rank_for_shape,),
    "pool": (_pooling_direction,),
    "reduce": (_fp64_scalars,),
    "CBAInfer": (_fusion_type, _fusion_modes),
}
