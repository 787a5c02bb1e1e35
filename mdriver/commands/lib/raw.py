"""The flags with which an op reads and writes raw files. All files are checked before anything runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.commands.lib.input_files import check_input
from mdriver.core.flags import Flag, FlagTable, Values
from mdriver.harness.job import Job


@dataclass(frozen=True)
class RawFiles:
    """The mappings are by tensor, and files are named as `dump_NAME.bin`."""

    table: FlagTable
    dump: Flag  # a switch for the working directory, or a folder
    dumps: Mapping[str, str] = field(default_factory=dict)
    references: Mapping[str, str] = field(default_factory=dict)

    def jobs(self, jobs: Sequence[Job], flags: Values, notes: list[str]) -> Iterator[Job]:
        tensors = {tensor.name: tensor for job in jobs for tensor in job.problem.tensors}
        for name, path in self.inputs(flags).items():
            if name in tensors:
                notes += check_input(self.table.input_files[name], path, tensors[name])
            else:
                notes.append(self.unread_note(name))
        unwritten = set(tensors)  # the first pass that has a tensor writes it
        for job in jobs:
            new = [tensor.name for tensor in job.problem.tensors if tensor.name in unwritten]
            unwritten -= set(new)
            dumps, references = ({n: stems[n] for n in new if n in stems} for stems in (self.dumps, self.references))
            yield self.with_files(job, flags, dumps, references)

    def inputs(self, flags: Values) -> dict[str, Path]:
        return {name: flags[flag.long] for name, flag in self.table.input_files.items() if flags[flag.long]}

    def with_files(self, job: Job, flags: Values, dumps: Mapping[str, str], references: Mapping[str, str]) -> Job:
        """It reads the inputs that it has and, if dumps are asked for, writes these."""
        inputs, asked = self.inputs(flags), flags[self.dump.long]
        files = {tensor.name: inputs[tensor.name] for tensor in job.problem.tensors if tensor.name in inputs}
        job = replace(job, data=replace(job.data, files=files))
        if not asked:
            return job
        folder = asked if isinstance(asked, Path) else Path()

        def paths(stems: Mapping[str, str]) -> dict[str, Path]:
            return self._without_inputs(inputs, {name: folder / f"dump_{stem}.bin" for name, stem in stems.items()})

        written = replace(
            job.dumps,
            tensors=paths(dumps),
            references=paths(references) if job.checking.verify else {},
            flag=str(self.dump),
            folders={**job.dumps.folders, str(self.dump): folder},
        )
        return replace(job, dumps=written)

    def unread_note(self, name: str) -> str:
        return f"Note: {self.table.input_files[name]} has no effect, as none of these passes reads {name}."

    def _without_inputs(self, inputs: Mapping[str, Path], outputs: Mapping[str, Path]) -> dict[str, Path]:
        """No output replaces an input. A tensor that was loaded from its own dump needs none."""
        kept = dict(outputs)
        for name, output in outputs.items():
            present = (source for source, path in inputs.items() if os.path.exists(path) and os.path.exists(output))  # noqa: PTH110
            sources = [source for source in present if output.samefile(inputs[source])]
            if name in sources:
                del kept[name]
            elif sources:
                reader = self.table.input_files[sources[0]]
                raise UsageError(f"{self.dump.token} would replace {output}, which {reader} reads: rename that file")
        return kept
