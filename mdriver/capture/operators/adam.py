"""A step of Adam or AdamW for one parameter, as the recorder tells it. The learning rate is left out, as it varies."""

from collections.abc import Iterator, Sequence

from mdriver.capture.calls import Tensor, joined


def _step(
    parameter: Tensor, decoupled: bool, betas: Sequence[float], eps: float, decay: float, amsgrad: bool, maximize: bool
) -> Iterator[str]:
    settings = f"--beta1 {betas[0]} --beta2 {betas[1]} -e {eps} -W {decay} -a {amsgrad:d} -m {maximize:d}"
    yield f"{parameter.base_arg('adamw' if decoupled else 'adam')} -d {joined(parameter.shape)} {settings}"


OPERATORS = {"adam_step": _step}
