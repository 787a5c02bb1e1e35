"""The keys under which MIOpen's two databases know a problem, for the performance log."""

from collections.abc import Iterable

from mdriver.core.tensor import Tensor
from mdriver.ops.conv import Conv
from mdriver.ops.conv.layouts import default_layout


def _joined(separator: str, values: Iterable[object]) -> str:
    return separator.join(map(str, values))


def _ends(problem: Conv) -> tuple[Tensor, Tensor]:
    """MIOpen's input and output: in both gradients, y comes first."""
    conv = problem.plain
    return (conv.x, conv.y) if conv.direction == "fwd" else (conv.y, conv.x)


def _kind(problem: Conv, separator: str) -> str:
    source, target = _ends(problem)
    layouts = [problem.layouts["xwy".index(tensor.name[-1])] for tensor in (source, problem.plain.w, target)]
    usual = set(layouts) == {default_layout(len(problem.axes))} or (len(set(layouts)) == 1 and separator == "x")
    layout = _joined("-", (name + "c" * (problem.vector > 1) for name in layouts[: 1 if usual else 3]))
    types = "INT8INT8INT32" if problem.dtype.whole else problem.dtype.name.upper()
    return _joined(separator, (layout, types, problem.plain.direction[0].upper()))


def _steps(problem: Conv) -> list[list[int]]:
    return [[getattr(axis, field) for axis in problem.axes] for field in ("pad", "stride", "dilation")]


def find_key(problem: Conv) -> str:
    source, target = _ends(problem)
    sizes = *source.shape[1:], _joined("x", problem.plain.w.shape[2:]), *target.shape[1:], problem.batch
    key = _joined("-", (*sizes, *(_joined("x", values) for values in _steps(problem)), 0, _kind(problem, "-")))
    return key + f"_g{problem.groups}" * (problem.groups > 1)


def tuning_key(problem: Conv) -> str:
    def depth_last(values: Iterable[int], absent: int) -> list[int]:
        *depth, height, width = values
        return [height, width, *(depth or [absent])]

    source, target = _ends(problem)
    sizes = source.shape[1], *depth_last(source.shape[2:], 1), *depth_last(problem.plain.w.shape[2:], 1)
    steps = (step for values in _steps(problem) for step in depth_last(values, 0))
    rest = 0, problem.groups, _kind(problem, "x")
    return _joined("x", (len(problem.axes), *sizes, target.shape[1], problem.batch, *steps, *rest))
