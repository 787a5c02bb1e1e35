"""Random convolutions, and their results by PyTorch. Nothing here comes from mdriver."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

FLOATS = ["conv", "convfp16", "convbfp16", "convfp8", "convbfp8"]
TYPES = [*FLOATS, "convint8"]
SOLVERS = ["direct", "implicit_gemm", "depthwise"]
SMALL_CONV = "conv -n 2 -c 4 -H 9 -W 8 -k 6"
CHANNELS_LAST = "--in_layout NHWC --fil_layout NHWC --out_layout NHWC"
RESULTS = {"fwd": "y", "bwd": "dx", "wrw": "dw", "bias_fwd": "y", "bias_bwd": "db"}
_AXIS_FLAGS = ["!HW", "@yx", "$pq", "#uv", "^lj", "%YX"]


@dataclass(frozen=True)
class Case:
    base: str
    n: int
    c: int
    k: int
    groups: int
    transposed: bool
    axes: tuple  # for each: size, filter, pad, stride, dilation, output pad
    layouts: tuple
    vector: int
    bias: bool

    @property
    def line(self):
        words = [f"{self.base} -n {self.n} -c {self.c} -k {self.k} -g {self.groups} -_ {len(self.axes)}"]
        for letters, values in zip(_AXIS_FLAGS, zip(*self.axes, strict=True), strict=True):
            words += [f"-{letter} {value}" for letter, value in zip(letters[-len(values) :], values, strict=True)]
        words += ["-I {} -f {} -O {}".format(*self.layouts), f"-m {'trans' if self.transposed else 'conv'}"]
        words += [f"-Z {self.vector > 1:d} -L {self.vector} -b {self.bias:d} -F {self.base == 'convint8':d}"]
        return " ".join(words)

    def by_torch(self, torch, name, tensors):
        """The result of that pass in float64, from its operands."""
        given = {key: torch.tensor(np.asarray(values, np.float64)) for key, values in tensors.items()}
        if name == "bias_fwd":
            return (given["old_y"] + given["b"]).numpy()
        if name == "bias_bwd":
            return given["dy"].sum((0, *range(2, 2 + len(self.axes))), keepdim=True).numpy()
        sizes, filters, pad, stride, dilation, output_pad = zip(*self.axes, strict=True)
        first, second = (self.c, self.k) if self.transposed else (self.k, self.c)
        shapes = {"x": (self.n, self.c, *sizes), "w": (first, second // self.groups, *filters)}
        x, w = (given.get(key, torch.zeros(shapes[key], dtype=torch.float64)).requires_grad_() for key in "xw")
        function = getattr(torch.nn.functional, f"conv{'_transpose' * self.transposed}{len(self.axes)}d")
        extra = {"output_padding": output_pad} if self.transposed else {}
        y = function(x, w, stride=stride, padding=pad, dilation=dilation, groups=self.groups, **extra)
        if name == "fwd":
            return y.detach().numpy()
        return torch.autograd.grad(y, x if name == "bwd" else w, given["dy"])[0].numpy()


def in_memory(values, layout, vector=1):
    """From axes in logical order to the elements as they are stored."""
    letters = "NC" + "DHW"[5 - len(layout) :]
    n, c, *pixels = values.shape
    split = np.moveaxis(values.reshape(n, c // vector, vector, *pixels), 2, -1)
    return split.transpose(*map(letters.index, layout), len(layout)).ravel()


@st.composite
def _axis(draw, transposed, longest):
    taps, stride, dilation = (draw(st.sampled_from(choices)) for choices in ([3, 1, 2, 5], [1, 2, 3], [1, 1, 2, 3]))
    reach = dilation * (taps - 1) + 1
    if transposed:
        size = draw(st.integers(1, longest // 2))
        pad = draw(st.integers(0, min(4, (stride * (size - 1) + reach - 1) // 2)))
        return size, taps, pad, stride, dilation, draw(st.integers(0, stride - 1))
    pad = draw(st.integers(0, 4))
    return max(1, reach - 2 * pad) + draw(st.integers(0, longest)), taps, pad, stride, dilation, 0


@st.composite
def random_cases(draw, types=TYPES):
    rank, transposed = draw(st.sampled_from([2, 2, 3])), draw(st.booleans())
    vector = draw(st.sampled_from([1, 1, 1, 1, 4, 8])) if rank == 2 else 1
    groups = draw(st.sampled_from([1, 1, 2, 3]))
    c, k = (groups * vector * draw(st.sampled_from([3, 1, 2, 1, 19][: 5 if vector == 1 else 3])) for _ in "ck")
    choices = [["NCHW", "NHWC", "CHWN"] if rank == 2 else ["NCDHW", "NDHWC"]] * 3
    if vector > 1:
        choices = [["NCHW"], ["NCHW", "CHWN"], ["NCHW"]]
    axes = tuple(draw(_axis(transposed, 12 if rank == 2 else 4)) for _ in range(rank))
    layouts = tuple(draw(st.sampled_from(names)) for names in choices)
    base, n, bias = draw(st.sampled_from(types)), draw(st.integers(1, 3)), draw(st.booleans())
    return Case(base, n, c, k, groups, transposed, axes, layouts, vector, bias)
