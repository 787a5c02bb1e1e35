from mdriver.commands.lib.wording import usual_verdict, worded

COMMAND = worded("Forward Sum", usual_verdict("Sum"), figure="{:f}".format)
