from mdriver.core.log_form import Logged, left_out
from mdriver.ops.unimplemented import respelt, unimplemented


def _nan_flag(line: Logged) -> list[str]:
    """It is logged as a second -n, which would replace the batch size."""
    if [flag for flag, _ in line.pairs].count("-n") == 2 and line.pairs[-1][0] == "-n":
        line.pairs[-1] = "-N", line.pairs[-1][1]
    return []


OP = unimplemented(
    "sum",
    "sum sumfp16 sumbfp16 sumfp32 sumbf16",
    "-n/--batchsize -c/--in_channels -D/--in_d -H/--in_h -W/--in_w -R/--DimToReduce -N/--NanPropagation",
    repairs=[respelt({}), _nan_flag, left_out("the axis, and any that x lacks", "the driver's defaults")],
)
