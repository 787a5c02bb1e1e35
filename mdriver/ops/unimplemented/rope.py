from mdriver.ops.unimplemented import unimplemented

OP = unimplemented("rope", "rope ropefp16 ropebfp16 ropefp32", "-X/--input -input")
