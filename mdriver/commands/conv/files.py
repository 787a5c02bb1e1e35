"""The raw files that conv reads and writes. All are checked before anything runs."""

from collections.abc import Sequence
from pathlib import Path

from mdriver.base.files import make_writable_folder
from mdriver.commands.lib.raw import check_input, sparing, unread_note
from mdriver.core.flags import Flag, Values
from mdriver.harness.settings import RawFiles
from mdriver.ops.conv import FLAGS, Conv
from mdriver.ops.conv.flags import FILE_FLAGS

_INPUT_DUMPS = {"x": "in", "w": "wei", "b": "bias", "dy": "dout"}
_RESULT_DUMPS = {"y": "fwd_out", "dx": "bwd_din", "dw": "bwd_dwei", "db": "bwd_db"}


def raw_files(problems: Sequence[Conv], flags: Values, verify: bool, notes: list[str]) -> list[RawFiles]:
    """For each pass."""
    named = {name: flags[flag] for name, flag in FILE_FLAGS.items() if flags[flag]}
    for name, path in named.items():
        check_input(_flag_of(name), path, problems[0].tensor(name), notes)
        if not any(name == tensor.name for problem in problems for tensor in problem.tensors):
            notes.append(unread_note(_flag_of(name), name))
    if flags["dump_output"]:
        make_writable_folder(str(FLAGS["dump_output"]), Path())
    files = []
    for number, problem in enumerate(problems):
        dumps, references = {}, {}
        earlier = {tensor.name for other in problems[:number] for tensor in other.tensors}
        for name in (tensor.name for tensor in problem.operands if flags["dump_output"]):
            if name in _INPUT_DUMPS and name not in earlier:
                dumps[name] = Path(f"dump_{_INPUT_DUMPS[name]}.bin")
        result = problem.result.name  # with a bias, y is complete only after that pass
        if flags["dump_output"] and all(result != later.result.name for later in problems[number + 1 :]):
            dumps[result] = Path(f"dump_{_RESULT_DUMPS[result]}_gpu.bin")
            references = {result: Path(f"dump_{_RESULT_DUMPS[result]}_cpu.bin")} if verify else {}
        inputs = {tensor.name: named[tensor.name] for tensor in problem.tensors if tensor.name in named}
        outputs = (sparing(named, paths, FLAGS["dump_output"], _flag_of) for paths in (dumps, references))
        files.append(RawFiles(inputs, *outputs))
    return files


def _flag_of(name: str) -> Flag:
    return FLAGS[FILE_FLAGS[name]]
