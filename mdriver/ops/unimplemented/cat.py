from mdriver.core.log_form import Logged
from mdriver.ops.unimplemented import respelt, unimplemented


def _second_input(line: Logged) -> list[str]:
    """Or the driver would keep its default."""
    line.add(f"-2 {line.value('-1')}" if line.value("-1") else "")
    return ["the log has a line for each input, and no axis; assumed two inputs of this shape, and axis 0"]


OP = unimplemented(
    "cat",
    "cat catfp16 catbfp16 catfp32 catf16",
    "-1/--input1 -2/--input2 -3/--input3 -4/--input4 -5/--input5 -6/--input6 -7/--input7 -8/--input8 -d/--dim "
    "-M/--mt -dims",
    repairs=[respelt({"-dims": "-1"}), _second_input],
)
