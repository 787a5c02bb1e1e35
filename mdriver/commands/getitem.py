from mdriver.commands.lib.wording import Verdict, usual_verdict, worded

_ERROR = Verdict("Backward Getitem Verifies OK on CPU and GPU", "Backward Getitem FAILED: Result does not equal")
COMMAND = worded("Backward Getitem", usual_verdict("Getitem"), {"error": _ERROR})
