from dataclasses import replace

from mdriver.core.op import BACKWARD, FORWARD
from mdriver.ops.unimplemented import respelt, unimplemented

OP = unimplemented(
    "prelu",
    "prelu prelufp16 prelubfp16 prelufp32",
    "-D/--input -P/--NumParameters -weight/--weight",
    passes=(FORWARD, replace(BACKWARD, with_earlier="")),  # the driver has no forward pass
    repairs=[respelt({"--weight": "-P"})],
)
