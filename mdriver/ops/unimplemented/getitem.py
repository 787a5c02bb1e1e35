from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "getitem",
    "getitem getitemfp16 getitembfp16 getitemfp32 getitemf16",
    "-O/--doutput -D/--indexs -N/--dinput -1/--indexcount -2/--dimcount -3/--dims -4/--slicecount -5/--slices "
    "-6/--offset -doutput -dx -dims -slice -offset -index1 -index2 -index3 -index4 -index5",
    unreadable="the log runs getitem's lengths together, so it cannot be replayed",
)
