"""`--load`: which array of which file each input comes from. Only headers are read here."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mdriver.base.errors import UsageError, abridged, suggest
from mdriver.base.files import typed_path
from mdriver.core.op import Op
from mdriver.core.passes import related_passes
from mdriver.core.problem import inputs_of, outputs_of
from mdriver.harness import array_files, arrays
from mdriver.harness.array_files import Header
from mdriver.harness.dump import REFERENCE_SUFFIX, file_of
from mdriver.harness.file_formats import ArrayFormat, format_by_content
from mdriver.harness.job import Job

_MOST_LISTED = 12  # names in a message


class _Array(NamedTuple):
    path: Path
    member: str
    header: Header
    named: bool = False  # by the user, as in NAME=FILE

    def __str__(self) -> str:
        return array_files.title(self.path, self.member)


def with_loaded(jobs: Sequence[Job], texts: Sequence[str], op: Op, notes: list[str]) -> list[Job]:
    """`texts` are the option's values, of which a later one outranks an earlier."""
    try:
        offers = [_offered(texts, job.problem.pass_name) for job in jobs]
        _check_names(jobs, offers, op)
        loading = [_loading(job, offered) for job, offered in zip(jobs, offers, strict=True)]
        read = {name for job in loading for name in job.data.members}
        if not read:
            raise UsageError(_why_nothing(texts, jobs))
    except UsageError as error:
        raise UsageError(f"--load: {error}") from error
    unread = {name: None for offered in offers for name in offered if name not in read}
    if names := [name for name in unread if name.removesuffix(REFERENCE_SUFFIX) + REFERENCE_SUFFIX not in unread]:
        notes.append(f"Note: --load takes only the inputs of these passes, and so not {', '.join(names)}.")
    if idle := dict.fromkeys(job.problem.pass_name for job in loading if not job.data.members):
        notes.append(f"Note: --load has no input of {' or '.join(idle)}, so that runs on generated data.")
    spared = tuple(dict.fromkeys(array.path for offered in offers for array in offered.values()))
    return [replace(job, dumps=replace(job.dumps, spared=spared)) for job in loading]


def _why_nothing(texts: Sequence[str], jobs: Sequence[Job]) -> str:
    if not os.path.isdir(folder := _path(texts[0])):  # noqa: PTH112 (it cannot raise)
        return f"{' and '.join(texts)} holds no input of this command; {_expected(jobs)}"
    sought = dict.fromkeys(file_of(Path(), job.problem.pass_name).name for job in jobs)
    below = sorted({str(path.parent) for name in sought for path in folder.glob(f"*/{name}")})
    hint = f"; try {abridged(below, _MOST_LISTED)}" if below else ""
    return f"{folder} has no {' or '.join(sought)}, as a dump would{hint}"


def _offered(texts: Sequence[str], pass_name: str) -> dict[str, _Array]:
    return {name: array for text in texts for name, array in _arrays_in(text, pass_name)}


def _arrays_in(text: str, pass_name: str) -> Iterator[tuple[str, _Array]]:
    name, equals, rest = text.partition("=")
    if equals and name.isidentifier() and not os.path.lexists(text):
        yield name, _named(name, rest)
        return
    path = _path(text)
    if os.path.isdir(path) and not (path := file_of(path, pass_name)).exists():  # noqa: PTH112 (it cannot raise)
        return
    for member, header in _headers(path).items():
        yield member or path.stem, _Array(path, member, header)


def _named(name: str, text: str) -> _Array:
    file, colon, member = text.rpartition(":")
    if not colon or os.path.lexists(_path(text)):
        file, member = text, ""
    headers = _headers(path := _path(file))
    if not member:
        member = next(iter(headers)) if len(headers) == 1 else name
    if member not in headers:
        hint = suggest(member, headers) or f"; name one as in {name}={file}:ARRAY"
        others = f"only {abridged(list(headers), _MOST_LISTED)}{hint}" if any(headers) else "nor any other with a name"
        raise UsageError(f"{path} has no array {member}, {others}")
    return _Array(path, member, headers[member], named=True)


def _path(text: str) -> Path:
    if not text:
        raise UsageError("it needs a file, as in FILE.npz or x=FILE.npy")
    return typed_path(text)


def _headers(path: Path) -> dict[str, Header]:
    if ArrayFormat.of(path):
        return array_files.headers(path)
    what = format_by_content(path) or ("empty" if not path.stat().st_size else "of no known format")
    raise UsageError(f"{path} is {what}: save the tensors as .npz, .npy or .safetensors")


def _check_names(jobs: Sequence[Job], offers: Sequence[dict[str, _Array]], op: Op) -> None:
    """A dump has outputs too, and a file may be meant for other passes as well."""
    passes = [one for job in jobs for one in related_passes(op, job.problem)]
    inputs = {tensor.name for one in passes for tensor in inputs_of(one)}
    outputs = {
        tensor.name + suffix for one in passes for tensor in outputs_of(one) for suffix in ("", REFERENCE_SUFFIX)
    }
    for job, offered in zip(jobs, offers, strict=True):
        for name, array in offered.items():
            if name in inputs or (name in outputs and not array.named):
                continue
            if name in outputs:
                raise UsageError(f"{name} is an output; {_expected(jobs)}")
            hint = suggest(name, inputs - offered.keys()) or _how_to_name(array, offered, job)
            raise UsageError(f"this command has no tensor {name}; {_expected(jobs)}{hint}")
        for tensor in outputs_of(job.problem):
            start = tensor.starts_as
            if start and tensor.name in offered and start not in offered and not job.producers:
                raise UsageError(f"{tensor.name} is an output, and the value that it starts with is called {start}")


def _how_to_name(unknown: _Array, offered: dict[str, _Array], job: Job) -> str:
    names = [tensor.name for tensor in inputs_of(job.problem)]
    if known := next((name for name in names if name in offered and offered[name].path == unknown.path), None):
        return f"; it may need another flag, or else take single arrays as in {known}={unknown.path}"
    source = f"{unknown.path}{':' * bool(unknown.member)}{unknown.member}"
    return "" if unknown.named else f"; say which tensor it is, as in NAME={source}"


def _loading(job: Job, offered: dict[str, _Array]) -> Job:
    files, members = dict(job.data.files), {}
    for tensor in inputs_of(job.problem):
        if array := offered.get(tensor.name):
            if tensor.name in files:
                raise UsageError(f"{tensor.name} comes from {files[tensor.name]} already: give it once")
            arrays.number_type(str(array), array.header.dtype, tensor)
            arrays.check_shape(str(array), array.header.shape, tensor)
            files[tensor.name], members[tensor.name] = array.path, array.member
    return replace(job, data=replace(job.data, files=files, members=members))


def _expected(jobs: Sequence[Job]) -> str:
    passes = {job.problem.pass_name: [tensor.name for tensor in inputs_of(job.problem)] for job in jobs}
    return ", and ".join(f"{name} reads {' '.join(inputs) or 'nothing'}" for name, inputs in passes.items())
