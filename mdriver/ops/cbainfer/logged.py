"""What MIOpen's logger leaves out of a fusion, or gets wrong."""

from collections.abc import Iterator, Sequence

from mdriver.core.log_form import LogForm, Logged

_FUSIONS_WITH_AN_ACTIVATION = ("0", "1", "2", "4", "5")


def _with_base_arg(words: Sequence[str]) -> list[str] | None:
    """Four of the fusions are logged with the type's suffix alone, which for fp32 is nothing."""
    for suffix in ("", "fp16", "bfp16", "int8"):
        if list(words[: (start := bool(suffix)) + 1]) == [suffix] * start + ["-J"]:
            return [f"CBAInfer{suffix}", *words[start:]]
    return None


def _flags_of_its_mode(line: Logged) -> str:
    return "-m" if line.value("-J", "-F") == "2" else "-k -y -x -p -q -u -v"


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
        line.rename("-m", "-M")
        yield "the bnorm mode is logged in the activation's letter; changed -m to -M"
    if fusion in _FUSIONS_WITH_AN_ACTIVATION and line.value("-m") is None:
        yield "a fusion's activation is not logged; assumed relu"
    if fusion in ("0", "1", "3") and line.value("-M") is None:
        line.add("-M 1")
        yield "the bnorm mode after a convolution is not logged; assumed the usual one, and added -M 1"


LOG_FORM = LogForm("-n -c -H -W", _flags_of_its_mode, [_fusion_type, _fusion_modes], with_base_arg=_with_base_arg)
