"""A layout names a tensor's axes, the slowest first. rocMLIR also gives the groups an axis, G."""

from itertools import permutations

from mdriver.base.errors import suggest
from mdriver.core.flags import Reader

LAYOUTS = ("NCHW", "NHWC", "CHWN", "NCDHW", "NDHWC")


def default_layout(spatial_axes: int) -> str:
    return "NC" + "DHW"[-spatial_axes:]


def memory_order(layout: str) -> tuple[int, ...]:
    return tuple(map(default_layout(len(layout) - 2).index, layout))


def layout_reader(axis_of_k: str = "K") -> Reader:
    """rocMLIR has the axes in any order. It numbers the spatial ones or calls them Z, Y and X, and has K."""

    def read(text: str) -> str:
        numbered = {"0": "D", "1": "H", "2": "W"} if "2" in text else {"0": "H", "1": "W"}
        letters = {"K": axis_of_k, "Z": "D", "Y": "H", "X": "W", **numbered}
        layout = "".join(letters.get(letter, letter) for letter in text.upper())
        has_each_axis = sorted(layout.replace("G", "", 1)) in (sorted("NCHW"), sorted("NCDHW"))
        if text and layout not in LAYOUTS and not (has_each_axis and ("G" in layout or layout != text.upper())):
            raise ValueError(f"one of {', '.join(LAYOUTS)}, or rocMLIR's, such as NGC01", suggest(text, LAYOUTS))
        return layout

    return read


def layout_text(layout: str) -> str:
    """As the flags take it."""
    spatial = default_layout(len(layout) - 2)[2:]
    return layout if layout in LAYOUTS else layout.translate(str.maketrans(spatial, "012"[: len(spatial)]))


def layout_for_kernels(layout: str, shape: tuple[int, ...], groups: int, grouped_axis: str) -> str | None:
    """One that lies in memory as `layout` does, but has no G and keeps the spatial axes together and in order."""
    axes = default_layout(len(shape) - 2)
    lengths = {"G": groups, **dict(zip(axes, shape, strict=True))}
    lengths[grouped_axis] //= groups

    def order(candidate: str) -> list[str]:
        with_groups = candidate if "G" in candidate else candidate.replace(grouped_axis, f"G{grouped_axis}")
        return [axis for axis in with_groups if lengths[axis] > 1]

    alike = [found for found in map("".join, permutations(("N", "C", axes[2:]))) if order(found) == order(layout)]
    return max(alike, key=lambda found: (found in LAYOUTS, found == layout.replace("G", "")), default=None)
