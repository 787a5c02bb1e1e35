"""mdriver compile"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mdriver.base.errors import MdriverError
from mdriver.base.status import Status, exit_code
from mdriver.commands.lib import options
from mdriver.providers.provider import SolverSpec

if TYPE_CHECKING:
    from mdriver.batch.precompile import Built

_FIGURES = ("VGPRs", "SGPRs", "LDS", "scratch", "spills", "occupancy")


@click.command(cls=options.WithAddedFlags, params=[options.CLANG, options.SOLVER])
@click.argument("files", nargs=-1, required=True, type=Path, metavar="FILE... [-- FLAGS]")
@click.option("--arch", "archs", multiple=True, required=True, metavar="TARGET", help="Such as gfx942; repeatable.")
@click.option("-o", "--output", required=True, callback=options.as_path, metavar="DIR", help="The folder to add to.")
@click.option(
    "--compute-units",
    "units",
    multiple=True,
    type=options.Whole(1, 2**16),
    metavar="N",
    help="Of the device, as in `mdriver info`; repeatable. Default: those of every known device.",
)
@click.option("--strict", is_flag=True, help="Exit 1 if a kernel spills registers or exceeds the target's LDS.")
def command(
    files: Sequence[Path],
    added: Sequence[str],
    archs: Sequence[str],
    output: Path,
    units: Sequence[int],
    strict: bool,
    clang: str | None,
    solver: tuple[SolverSpec, ...] | None,
) -> int:
    """Build the AMD code objects that files of commands could need.

    It needs no GPU and no ROCm. A run with --kernel-dir DIR then calls no compiler. FILE and FLAGS are as for
    `mdriver batch`. LDS and scratch are in bytes, for a block and for a thread. Occupancy is the waves on each SIMD
    that registers and LDS leave room for.
    """
    from mdriver.base.progress_bar import progress_bar
    from mdriver.batch import precompile
    from mdriver.batch.entries import EntryReader
    from mdriver.batch.sweep import swept
    from mdriver.logs import read_commands
    from mdriver.runtime.amd import targets
    from mdriver.runtime.amd.compiler import AmdCompiler
    from mdriver.runtime.amd.kernel_dir import KernelDirWriter
    from mdriver.runtime.source import UsersKernel

    names = [targets.arch_of(name) for listed in archs for name in listed.split(",")]
    compilers = {arch: AmdCompiler(arch, clang) for arch in names}
    for compiler in compilers.values():
        compiler.check_target()
    lines = read_commands(files, lambda note: click.echo(note, err=True))
    reader = EntryReader(options.Options(solver=solver), added)
    entries = [entry for entry in swept(reader.entries(lines), reader) if not entry.is_impossible]
    folder = KernelDirWriter(output)

    statuses = []
    needs = precompile.Needs([targets.profile(a, n) for a in compilers for n in units or targets.known_units(a)])
    for entry in entries:
        try:
            if isinstance(entry.request, MdriverError):
                raise entry.request
            needs.add(entry.line.place, entry.request.jobs)
        except MdriverError as error:
            click.echo(f"{entry.line.place}: {error.status}: {error}", err=True)
            statuses.append(error.status)

    with progress_bar() as progress:
        built, failures = precompile.build(needs, compilers, folder, progress)
    for need, failure in failures:
        click.echo(f"{need.place or 'mdriver'}: FAILED for {need.arch}: {failure}", err=True)
        statuses.append(failure.status)
    users = (one.need.kernel for one in built if isinstance(one.need.kernel, UsersKernel))
    for note in dict.fromkeys(note for kernel in users for note in kernel.notes("hip")):
        click.echo(note, err=True)
    _print_table(built)
    click.echo(f"{len(built)} code objects for {', '.join(compilers)} in {output}")
    if _warn(built, "FAILED" if strict else "warning") and strict:
        statuses.append(Status.FAILED)
    return exit_code(statuses)


def _print_table(built: Sequence["Built"]) -> None:
    from mdriver.results.tables import Row, Tables

    def row(one: "Built") -> Row:
        need, facts = one.need, one.facts
        registers, spills = (facts.vector_registers, facts.scalar_registers), facts.vector_spills + facts.scalar_spills
        occupancy = "?" if one.occupancy is None else f"{one.occupancy:g}"
        figures = map(str, (*registers, one.lds_bytes, facts.scratch_bytes, spills, occupancy))
        return {
            "target": need.arch,
            "kernel": need.kernel.name,
            **dict(zip(_FIGURES, figures, strict=True)),
            "line": need.place,
            "solver": need.solver,
            "compute units": " ".join(map(str, need.units)),
            "file": one.entry.file,
        }

    Tables(_FIGURES, spared_in_turn=("file", "compute units", "solver", "line")).print([row(one) for one in built])


def _warn(built: Sequence["Built"], word: str) -> bool:
    faults = [(one.need, fault) for one in built for fault in one.faults()]
    for need, fault in faults:
        click.echo(f"{need.place or 'mdriver'}: {word}: kernel {need.kernel.name} for {need.arch} {fault}", err=True)
    return bool(faults)
