from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "sum",
    "sum sumfp16 sumbfp16 sumfp32 sumbf16",
    "-n/--batchsize -c/--in_channels -D/--in_d -H/--in_h -W/--in_w -R/--DimToReduce -N/--NanPropagation",
)
