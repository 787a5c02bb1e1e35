from mdriver.core.log_form import Logged
from mdriver.ops.unimplemented import respelt, unimplemented


def _last_axis(line: Logged) -> list[str]:
    line.add(f"-d {(line.value('-D') or '').count('x')}")
    return ["the log leaves out k, the axis and keep-dim; assumed the driver's k, the last axis and a dense tensor"]


OP = unimplemented(
    "kthvalue",
    "kthvalue kthvaluefp16 kthvaluebfp16 kthvaluefp32",
    "-D/--dim-lengths -k/--k -d/--dim -K/--keep-dim -c/--is-contiguous -n/--batchsize -T/--lengths -Si",
    repairs=[respelt({"-T": "-D", "-n": "", "-Si": ""}), _last_axis],
)
