"""The raw files that conv reads and writes."""

from collections.abc import Iterator, Sequence

from mdriver.commands.lib.input_files import check_input
from mdriver.commands.lib.raw import RawFiles
from mdriver.core.flags import Values
from mdriver.harness.job import Job
from mdriver.ops.conv import FLAGS

_FILES = RawFiles(FLAGS, FLAGS["dump_output"])
_INPUT_DUMPS = {"x": "in", "w": "wei", "b": "bias", "dy": "dout"}
_RESULT_DUMPS = {"y": "fwd_out", "dx": "bwd_din", "dw": "bwd_dwei", "db": "bwd_db"}


def with_raw_files(jobs: Sequence[Job], flags: Values, notes: list[str]) -> Iterator[Job]:
    problems = [job.problem for job in jobs]
    for name, path in _FILES.inputs(flags).items():
        notes += check_input(FLAGS.input_files[name], path, problems[0].tensor(name))
        if not any(name == tensor.name for problem in problems for tensor in problem.tensors):
            notes.append(_FILES.unread_note(name))
    for number, job in enumerate(jobs):
        earlier = {tensor.name for other in problems[:number] for tensor in other.tensors}
        operands = (tensor.name for tensor in job.problem.operands)
        dumps = {name: _INPUT_DUMPS[name] for name in operands if name in _INPUT_DUMPS and name not in earlier}
        references = {}
        result = job.problem.result.name  # with a bias, y is complete only after that pass
        if all(result != later.result.name for later in problems[number + 1 :]):
            dumps[result], references[result] = f"{_RESULT_DUMPS[result]}_gpu", f"{_RESULT_DUMPS[result]}_cpu"
        yield _FILES.with_files(job, flags, dumps, references)
