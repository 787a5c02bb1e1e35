"""The CTC loss. One command gives its gradient too, so the backward call adds none."""

from collections.abc import Iterator
from typing import Any

from mdriver.capture.calls import Inexpressible, Tensor, joined


def _loss(x: Tensor, labels: Tensor, steps: object, lengths: object, blank: int, *_: Any) -> Iterator[str]:
    if not (isinstance(steps, list) and isinstance(lengths, list)):
        raise Inexpressible("lengths in tensors")
    samples = f"-n {len(steps)} -k {joined(steps, ',')} -l {joined(lengths, ',')}"
    yield f"{x.base_arg('ctc')} {samples} -c {x.shape[-1] - 1} -b {blank} -m 0"


OPERATORS = {**dict.fromkeys(("_ctc_loss", "_cudnn_ctc_loss"), _loss), "_ctc_loss_backward": lambda *_: ()}
