"""Which style suits which class of shape. The figures come from sweeps on an H200; see docs/performance.md."""

from collections.abc import Iterator

from mdriver.kernels.rows.tiling import Style
from mdriver.ops.norm import Norm
from mdriver.runtime.device import DeviceInfo


def default_style(problem: Norm, device: DeviceInfo) -> Style:
    if problem.pass_name == "bwd":
        return Style(threads=256, most_threads=256, elements=16, ahead=16, crowd=512, persistent=True)
    return Style(threads=256, most_threads=256, elements=16, ahead=32, crowd=1024)


def search_styles(problem: Norm, device: DeviceInfo) -> Iterator[Style]:
    yield default_style(problem, device)
