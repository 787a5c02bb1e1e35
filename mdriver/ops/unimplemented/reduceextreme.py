from mdriver.ops.unimplemented import respelt, unimplemented

OP = unimplemented(
    "reduceextreme",
    "reduceextreme reduceextremefp16 reduceextremebfp16 reduceextremefp32",
    "-X/--input -R/--DimToReduce -O/--ReduceExtremeOp -input",
    repairs=[respelt({"-input": "--input"})],
)
