from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "getitem",
    "getitem getitemfp16 getitembfp16 getitemfp32 getitemf16",
    "-O/--doutput -D/--indexs -N/--dinput -1/--indexcount -2/--dimcount -3/--dims -4/--slicecount -5/--slices "
    "-6/--offset",
    unreadable="the log runs getitem's lengths together, so it cannot be replayed",
)
