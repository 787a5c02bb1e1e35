from mdriver.commands.lib.wording import usual_verdict, worded

_GRADIENTS = {"dx": usual_verdict("PReLU Input Gradient"), "dw": usual_verdict("PReLU Weight Gradient")}
COMMAND = worded("{direction} PReLU", usual_verdict("PReLU"), _GRADIENTS)
