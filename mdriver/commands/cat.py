from mdriver.commands.lib.wording import Verdict, worded

_VERDICT = Verdict(
    "Forward Cat Verifies OK on {threads} CPU reference", "Forward Cat FAILED against {threads} CPU reference: {figure}"
)
COMMAND = worded("Forward Cat", _VERDICT, figure="{:f}".format)
