"""`mdriver.check`: the verdict on arrays that were computed anywhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdriver import __version__
from mdriver.base.errors import MdriverError, UsageError, suggest
from mdriver.commands.lib.options import Options
from mdriver.commands.lib.request import Request
from mdriver.core.passes import related_passes
from mdriver.core.problem import inputs_of, outputs_of
from mdriver.harness.job import Job
from mdriver.harness.outcome import Outcome, Result, Stopped
from mdriver.harness.record import Origin, Record
from mdriver.harness.recording import record_of
from mdriver.harness.verification.on_host import judge
from mdriver.host_ref.lib.bounds import blocked_chain
from mdriver.host_ref.lib.data import Array, numpy_type

_NO_PROBES = "Note: this judges one result and ran no probes, so races, overruns and faults on other data cannot show."
_WITH_EFFECT = ("allow", "rms_limit", "threads")  # of the options
_FROM_VARIABLES = ("backend", "solver", "kernel_dir", "clang", "seed")


def checked(request: Request, inputs: object, outputs: object, chain: int | None) -> Iterator[Record]:
    """A record for each pass of which an output is given."""
    if chain is not None and not (isinstance(chain, int | np.integer) and chain >= 1):
        raise UsageError(f"chain must be a whole number from 1 on, not {chain!r}")
    _refuse_options(request.options)
    given, results = _arrays("inputs", inputs), _arrays("outputs", outputs)
    for job in _jobs_for(request, given, results):
        yield from _of_producers(request, job, given, chain)
        names = [tensor.name for tensor in outputs_of(job.problem)]
        own = {tensor.name: given[tensor.name] for tensor in inputs_of(job.problem) if tensor.name in given}
        own |= {name: results[name] for name in names if name in results}
        yield _record(request, job, own, chain)
        given = {name: results[name] for name in names if name in results} | given  # such as saved statistics


def _of_producers(request: Request, job: Job, given: Mapping[str, Array], chain: int | None) -> Iterator[Record]:
    """An input that another pass makes is that pass's result, as is the y to which conv adds its bias."""
    for producer in job.producers:
        inputs = {tensor.name: given[tensor.name] for tensor in inputs_of(producer.problem) if tensor.name in given}
        made = {output: given[name] for output, name in producer.feeds.items() if name in given}
        if inputs and made:
            yield _record(request, replace(job, problem=producer.problem, producers=()), inputs | made, chain)


def _refuse_options(options: Options) -> None:
    for name, default in vars(Options()).items():
        if name not in (*_WITH_EFFECT, *_FROM_VARIABLES) and getattr(options, name) != default:
            raise UsageError(f"--{name.replace('_', '-')} does not go with mdriver.check, which runs nothing")


def _arrays(what: str, given: Any) -> dict[str, Array]:
    if not isinstance(given, Mapping):
        raise UsageError(f"{what} must be a dictionary of arrays by tensor name, not a {type(given).__name__}")
    arrays = {}
    for name in given:
        try:
            if (value := given[name]) is not None:
                arrays[name] = _on_the_host(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise UsageError(f"{what}[{name!r}] is no array: {error}") from error
    return arrays


def _on_the_host(value: Any) -> Array:
    if hasattr(value, "detach"):  # PyTorch's, whose narrow types NumPy lacks
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    return np.asarray(value.get() if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get") else value)


def _jobs_for(request: Request, given: Mapping[str, Array], results: Mapping[str, Array]) -> Sequence[Job]:
    """Where two passes have an output of one name, as conv's with a bias, only the second's is complete."""
    passes = [one for problem in request.problems for one in related_passes(request.op, problem)]
    writers = {tensor.name: job for job in request.jobs for tensor in outputs_of(job.problem)}
    readable = dict.fromkeys(tensor.name for one in passes for tensor in inputs_of(one))
    for what, names, known in (("inputs", given, readable), ("outputs", results, writers)):
        if (unknown := next((name for name in names if name not in known), None)) is not None:
            raise UsageError(
                f"{what} has {unknown!r}, and this command's are {' '.join(known)}{suggest(str(unknown), known)}"
            )
    if not results:
        raise UsageError(f"outputs is empty, and this command's are {' '.join(writers)}")
    return [job for job in request.jobs if any(writers[name] is job for name in results)]


def _record(request: Request, job: Job, arrays: Mapping[str, Array], chain: int | None) -> Record:
    outputs, terms = outputs_of(job.problem), job.problem.terms
    chain = min(terms, chain or blocked_chain(terms))  # with no probe to follow, the whole sum would admit too much
    notes = [_NO_PROBES]
    notes += [
        f"Note: {tensor.name} is given in {arrays[tensor.name].dtype.name}, and judged as {tensor.dtype.name}."
        for tensor in outputs
        if tensor.name in arrays and arrays[tensor.name].dtype.itemsize > max(4, numpy_type(tensor.dtype).itemsize)
    ]
    notes += [
        f"Note: {tensor.name} is unchecked, as it was not given." for tensor in outputs if tensor.name not in arrays
    ]
    try:
        if missing := [one.name for one in inputs_of(job.problem) if one.needed and one.name not in arrays]:
            feeds = ((one.problem.pass_name, *feed) for one in job.producers for feed in one.feeds.items())
            origin = "".join(f"; {name} is the {made} of {source}" for source, made, name in feeds if name in missing)
            raise UsageError(f"inputs lacks {', '.join(missing)}, which {job.problem.pass_name} reads{origin}")
        result: Result = judge(job, arrays, chain, request.options.thread_count)
    except MdriverError as error:
        result, notes = Stopped.by(error), []
    outcome = Outcome([Result(notes=[*request.notes, *notes]), result])
    return replace(record_of(job, Origin(versions={"mdriver": __version__}), outcome), seed=None, chain=chain)
