from mdriver.commands.lib.wording import Verdict, worded

_PASSED = "Forward Kthvalue Verifies OK on CPU reference ({rms:g}< {limit:g})"
_INDICES = Verdict(_PASSED, "Forward Kthvalue indices FAILED: {figure}")
COMMAND = worded("Kthvalue Fwd", Verdict(_PASSED, "Forward Kthvalue output FAILED: {figure}"), {"indices": _INDICES})
