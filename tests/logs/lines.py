"""Commands for logs to hold, and two ways to find them there."""

from mdriver.logs import read_commands

SHAPE = "conv -n 2 -c 4 -H 6 -W 6 -k 2 -y 3 -x 3 -p 0 -q 0 -u 1 -v 1 -l 1 -j 1"
CONV = f"{SHAPE} -m conv -g 1 -F 1 -t 1"
BNORM = "bnorm -n 3 -c 7 -H 6 -W 6 -m 1 --forw 0 -b 1 -s 1"


def extract(mdriver, *lines):
    return mdriver("extract -", stdin="\n".join(lines))


def found(path, content):
    """In this process, for tests of many files."""
    path.write_bytes(content)
    return [(line.calls, str(line), line.fault and line.fault.status) for line in read_commands([path], print)]
