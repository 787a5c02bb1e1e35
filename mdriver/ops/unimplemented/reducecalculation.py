from mdriver.core.log_form import left_out
from mdriver.ops.unimplemented import respelt, unimplemented

OP = unimplemented(
    "reducecalculation",
    "reducecalculation reducecalculationfp16 reducecalculationbfp16 reducecalculationfp32",
    "-X/--input -R/--DimToReduce -N/--NanPropagation -O/--ReduceCalculationOp -n/--logged_nan",
    repairs=[respelt({"-n": "-N"}), left_out("the shape", "the driver's default")],
)
