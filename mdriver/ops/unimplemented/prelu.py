from mdriver.ops.unimplemented import unimplemented

OP = unimplemented("prelu", "prelu prelufp16 prelubfp16 prelufp32", "-D/--input -P/--NumParameters -weight/--weight")
