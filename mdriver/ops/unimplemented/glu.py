from mdriver.ops.unimplemented import unimplemented

OP = unimplemented("glu", "glu glufp16 glubfp16", "-D/--dim_lengths -R/--dim_to_split")
