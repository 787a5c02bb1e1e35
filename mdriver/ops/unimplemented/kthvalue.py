from mdriver.ops.unimplemented import unimplemented

OP = unimplemented(
    "kthvalue",
    "kthvalue kthvaluefp16 kthvaluebfp16 kthvaluefp32",
    "-D/--dim-lengths -k/--k -d/--dim -K/--keep-dim -c/--is-contiguous -n/--batchsize -T/--lengths -Si",
)
