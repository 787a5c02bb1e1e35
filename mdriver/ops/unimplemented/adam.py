from mdriver.core.log_form import left_out
from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "adam",
    "adam adamfp16 adamw adamwfp16 ampadam ampadamw ampadamfp16 ampadamwfp16",
    "-d/--dims -l/--lr -1/--beta1 -2/--beta2 -e/--eps -W/--weight_decay -a/--amsgrad -m/--maximize -s/--scale "
    "-f/--found_inf -M/--mt",
    repairs=[left_out("the step, and with AMP the scale and found_inf", "the driver's defaults")],
)
