from mdriver.commands.lib.wording import Verdict, worded

_VALUES = Verdict(
    "Forward ReduceExtreme Verifies on CPU ({rms:g} < {limit:g})", "Forward ReduceExtreme FAILED: {figure}"
)
_INDICES = Verdict(  # the original's spelling
    "Forward ReduceExtreme Incide Verifies on CPU and GPU",
    "Forward ReduceExtreme FAILED: Indice does not equal at {position}",
)
COMMAND = worded("Forward ReduceExtreme", _VALUES, {"indices": _INDICES})
