from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "softmarginloss",
    "softmarginloss softmarginlossfp16 softmarginlossbfp16",
    "-D/--dim -S/--stride -C/--contiguous -R/--reduce",
)
