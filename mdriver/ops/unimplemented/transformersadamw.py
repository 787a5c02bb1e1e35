from mdriver.core.log_form import left_out
from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "transformersadamw",
    "transformersadamw transformersadamwfp16 transformersampadamw transformersampadamwfp16",
    "-d/--dims -l/--lr -1/--beta1 -2/--beta2 -e/--eps -W/--weight_decay -c/--correct_bias -s/--scale "
    "-f/--found_inf -M/--mt",
    repairs=[left_out("the step, and with AMP the scale and found_inf", "the driver's defaults")],
)
