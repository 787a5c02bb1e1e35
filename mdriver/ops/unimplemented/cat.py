from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "cat",
    "cat catfp16 catbfp16 catfp32 catf16",
    "-1/--input1 -2/--input2 -3/--input3 -4/--input4 -5/--input5 -6/--input6 -7/--input7 -8/--input8 -d/--dim "
    "-M/--mt -dims",
)
