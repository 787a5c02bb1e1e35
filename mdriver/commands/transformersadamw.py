from mdriver.commands.lib.wording import Verdict, worded

_VERDICT = Verdict(
    "Forward Transformers Adam Verifies OK on {threads} CPU reference",
    "Forward Transformers Adam FAILED on {threads} CPU reference: {figure}",
)
COMMAND = worded("Forward Adam", _VERDICT, figure="{:f}".format)
