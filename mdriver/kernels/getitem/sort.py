"""The launches that group the indices by their targets, in the order in which they stand."""

from ctypes import c_uint32
from typing import NamedTuple

from mdriver.base.integers import ceil_div, round_up
from mdriver.kernels import kernel
from mdriver.kernels.lib.workspace import Workspace, pointers_to
from mdriver.ops.getitem.problem import MOST_INDEXED, Getitem
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, EarlyLaunch, Launch

_DIGIT_BITS = 9
_WORD = 4


class Style(NamedTuple):
    threads: int
    loads: int  # entries that a thread has in flight


class Groups(NamedTuple):
    launches: list[Launch]
    entries: Argument  # sorted
    ranges: Argument  # of those, for each target


def group(problem: Getitem, style: Style, workspace: Workspace, device: DeviceInfo) -> Groups:
    count, targets, threads = problem.count, problem.targets, style.threads
    entries, spare, ranges = (workspace.pointer(2 * _WORD * length) for length in (count, count, targets))
    out_of_range = workspace.pointer(MOST_INDEXED * _WORD)
    extent = (c_uint32 * (3 + MOST_INDEXED))(count, targets, len(problem.axes), *problem.indexed_lengths)
    find_targets, find_ranges = (
        kernel("getitem/targets.hip", name, THREADS=threads, MOST_INDEXED=MOST_INDEXED)
        for name in ("find_targets", "find_ranges")
    )
    count_digits, place_entries = (
        kernel("getitem/sort.hip", name, THREADS=threads, LOADS=style.loads, DIGIT_BITS=_DIGIT_BITS)
        for name in ("count_digits", "place_entries")
    )
    # Every block reads the counts of all tiles, so there are few.
    tile = round_up(ceil_div(count, device.compute_units), threads * style.loads)
    tiles, run = ceil_div(count, tile), tile * device.wave // threads
    of_tiles = workspace.pointer(tiles * _WORD << _DIGIT_BITS)

    indices, blocks = pointers_to(problem.index_names, MOST_INDEXED), ceil_div(max(count, targets), threads)
    launches = [Launch(find_targets, blocks, threads, [indices, entries, ranges, out_of_range, extent])]
    for shift in range(0, targets.bit_length(), _DIGIT_BITS):
        this_pass = (c_uint32 * 4)(count, run, tiles, shift)
        launches += [EarlyLaunch(count_digits, tiles, threads, [entries, of_tiles, this_pass])] * (tiles > 1)
        launches += [EarlyLaunch(place_entries, tiles, threads, [entries, of_tiles, spare, this_pass])]
        entries, spare = spare, entries
    arguments = [entries, ranges, out_of_range, "error", extent]
    return Groups([*launches, EarlyLaunch(find_ranges, ceil_div(count, threads), threads, arguments)], entries, ranges)
