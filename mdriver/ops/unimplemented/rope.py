from mdriver.core.log_form import left_out
from mdriver.ops.unimplemented import respelt, unimplemented

OP = unimplemented(
    "rope",
    "rope ropefp16 ropebfp16 ropefp32",
    "-X/--input -input",
    repairs=[respelt({"-input": "--input"}), left_out("the direction, and says -F 1 of both", "forward")],
)
