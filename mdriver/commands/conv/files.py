"""The raw files that conv reads and writes. All are checked before anything runs."""

import os
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from mdriver.errors import UsageError
from mdriver.files import make_writable_folder
from mdriver.harness.settings import RawFiles
from mdriver.ops.conv import FLAGS, Conv
from mdriver.ops.conv.flags import FILE_FLAGS
from mdriver.ops.flags import Values
from mdriver.ops.tensor import Tensor

_INPUT_DUMPS = {"x": "in", "w": "wei", "b": "bias", "dy": "dout"}
_RESULT_DUMPS = {"y": "fwd_out", "dx": "bwd_din", "dw": "bwd_dwei", "db": "bwd_db"}


def raw_files(problems: Sequence[Conv], flags: Values, verify: bool, notes: list[str]) -> list[RawFiles]:
    """For each pass."""
    named = {name: flags[flag] for name, flag in FILE_FLAGS.items() if flags[flag]}
    for name, path in named.items():
        _check_input(path, problems[0].tensor(name), notes)
        if not any(name == tensor.name for problem in problems for tensor in problem.tensors):
            notes.append(f"Note: {FLAGS[FILE_FLAGS[name]]} has no effect, as none of these passes reads {name}.")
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
        files.append(RawFiles(inputs, _sparing(named, dumps), _sparing(named, references)))
    return files


def _check_input(path: Path, tensor: Tensor, notes: list[str]) -> None:
    flag = FLAGS[FILE_FLAGS[tensor.name]]
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{flag}: {path} is not a regular file")
        path.open("rb").close()
    except (OSError, ValueError) as error:
        raise UsageError(f"{flag}: cannot read {path}: {getattr(error, 'strerror', error)}") from error
    needs = f"{tensor.name} is {'x'.join(map(str, tensor.shape))} in {tensor.dtype.name}, which takes {tensor.size}"
    if status.st_size < tensor.size:
        raise UsageError(f"{flag}: {path} is too short: it has {status.st_size} bytes, and {needs}")
    if status.st_size > tensor.size:
        notes.append(f"Note: {flag}: only the start of {path} is read: it has {status.st_size} bytes, and {needs}.")


def _sparing(inputs: Mapping[str, Path], outputs: Mapping[str, Path]) -> dict[str, Path]:
    """No output replaces an input. A tensor that was loaded from its own dump needs none."""
    kept = dict(outputs)
    for name, output in outputs.items():
        sources = [source for source, path in inputs.items() if os.path.exists(output) and output.samefile(path)]  # noqa: PTH110
        if name in sources:
            del kept[name]
        elif sources:
            raise UsageError(
                f"-o would replace {output}, which {FLAGS[FILE_FLAGS[sources[0]]]} reads: rename that file"
            )
    return kept
