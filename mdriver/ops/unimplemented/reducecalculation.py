from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "reducecalculation",
    "reducecalculation reducecalculationfp16 reducecalculationbfp16 reducecalculationfp32",
    "-X/--input -R/--DimToReduce -N/--NanPropagation -O/--ReduceCalculationOp -n/--logged_nan",
)
