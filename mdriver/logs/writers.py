"""Who wrote a line of a log, as far as its prefix tells."""

import functools
import re
from typing import NamedTuple

# Only the forms of known launchers, since most numbers in a prefix are times.
_RANK = re.compile(
    rb"\[(?i:rank|default|worker|trainer) ?(\d+)]"  # torchrun
    rb"|\[\d+,(\d+)]<std|^\[(\d{1,5})] |^ *(\d{1,5}): "  # Open MPI, MPICH, Slurm
    rb"|\([^()]{1,60} (pid=\d+)[^()]{0,60}\)"  # Ray
)
_THREAD = re.compile(rb"(?:^|[^A-Za-z ] |]:?|>:) *(\d{1,7}) $")  # of MIOPEN_ENABLE_LOGGING_MPMT
_LONGEST_PREFIX = 200


class Writer(NamedTuple):
    rank: bytes  # either is empty if the line does not say
    thread: bytes


def writer_of(prefix: bytes) -> Writer:
    return _writer_of(prefix[-_LONGEST_PREFIX:])


@functools.lru_cache(maxsize=1024)
def _writer_of(prefix: bytes) -> Writer:
    rank, thread = _RANK.search(prefix), _THREAD.search(prefix)
    return Writer(rank[rank.lastindex or 0] if rank else b"", thread[1] if thread else b"")
