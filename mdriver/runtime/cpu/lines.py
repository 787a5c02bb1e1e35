"""From an instruction in a user's kernel to its line of source, by the debugging information."""

import io
import posixpath
from collections.abc import Iterator
from typing import Any

OWN_FOLDER = "/<mdriver>"  # stands for the package in that information


def source_line(image: bytes, address: int) -> str | None:
    """In a function of mdriver's headers, the line that calls it. In one of the user's, that and its callers'."""
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(io.BytesIO(image))
    if elf.get_section_by_name(".debug_info") is None:
        return None
    dwarf: Any = elf.get_dwarf_info()
    unit = next(dwarf.iter_CUs())
    table = dwarf.line_program_for_CU(unit)
    places = [*_rows_at(table, address), *reversed(list(_calls_at(unit.get_top_DIE(), address)))]
    named = (f"{_file_name(table, file)}:{line}" for file, line in places if line)
    return ", called from ".join(place for place in named if not place.startswith(OWN_FOLDER)) or None


def _file_name(table: Any, number: int) -> str:
    entry = table["file_entry"][number - 1]
    folder = table["include_directory"][entry.dir_index - 1] if entry.dir_index else b""
    return str(posixpath.normpath(posixpath.join(folder, entry.name)).decode(errors="replace"))


def _rows_at(table: Any, address: int) -> Iterator[tuple[int, int]]:
    previous = None
    for row in (entry.state for entry in table.get_entries() if entry.state):
        if previous and previous.address <= address < row.address:
            yield previous.file, previous.line
        previous = None if row.end_sequence else row


def _calls_at(scope: Any, address: int) -> Iterator[tuple[int, int]]:
    """The file and line of each inlined call that the address lies in, the outermost first."""
    for inner in scope.iter_children():
        if any(address in span for span in _spans(inner)):
            if line := inner.attributes.get("DW_AT_call_line"):
                yield inner.attributes["DW_AT_call_file"].value, line.value
            yield from _calls_at(inner, address)


def _spans(scope: Any) -> Iterator[range]:
    values = {name: attribute.value for name, attribute in scope.attributes.items()}
    if "DW_AT_high_pc" in values:
        yield range(values["DW_AT_low_pc"], values["DW_AT_low_pc"] + values["DW_AT_high_pc"])
    elif "DW_AT_ranges" in values:
        base = scope.cu.get_top_DIE().attributes["DW_AT_low_pc"].value
        for entry in scope.dwarfinfo.range_lists().get_range_list_at_offset(values["DW_AT_ranges"], scope.cu):
            if hasattr(entry, "base_address"):
                base = entry.base_address
            else:
                yield range(base + entry.begin_offset, base + entry.end_offset)
