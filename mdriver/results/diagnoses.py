"""What the logs said of the records, in the words that a batch and every report use."""

from collections.abc import Iterable, Iterator

from mdriver.harness.record import Record

HEADING = "From the log"
_OF_THEIR_RUN = "This is about the run that wrote the log."
_LATE_FAULTS = "Kernels run asynchronously, so an earlier or unlogged one may have caused a fault."


def logged_solvers(record: Record) -> str:
    return ", ".join(record.diagnosis.solvers) if record.diagnosis else ""


def remarks(record: Record) -> Iterator[str]:
    if diagnosis := record.diagnosis:
        if diagnosis.fault:
            yield f"last command before a GPU fault: {diagnosis.fault}"
        if diagnosis.solvers:
            yield f"MIOpen chose: {logged_solvers(record)}"
        yield from (f"warning: {warning}" for warning in diagnosis.warnings)


def has_fault(record: Record) -> bool:
    return bool(record.diagnosis and record.diagnosis.fault)


def troubled(records: Iterable[Record]) -> list[Record]:
    """One for each command with a fault or a warning, the faults first. A solver alone needs only its column."""
    found: dict[object, Record] = {}
    for record in records:
        if has_fault(record) or (record.diagnosis and record.diagnosis.warnings):
            found.setdefault((record.source, record.label, *remarks(record)), record)
    return sorted(found.values(), key=has_fault, reverse=True)


def caveat(records: Iterable[Record]) -> str:
    return f"{_OF_THEIR_RUN} {_LATE_FAULTS}" if any(map(has_fault, records)) else _OF_THEIR_RUN
