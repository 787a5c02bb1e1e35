from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "multimarginloss",
    "multimarginloss multimarginlossfp16 multimarginlossbfp16",
    "-D/--dim -C/--contiguous -R/--reduce",
)
