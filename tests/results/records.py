"""Records with samples, to compare."""

import math
import statistics

HELD = {"clock": "events", "hold": "held", "cache": "warm", "graph": False}


def record(name, ms=1.0, spread=0.002, count=15, **fields):
    samples = [ms * math.exp(statistics.NormalDist(0, spread).inv_cdf((at + 0.5) / count)) for at in range(count)]
    times = {"time_ms": statistics.median(samples), "samples_ms": samples, "timing": HELD}
    where = {"backend": "cuda", "device": "A", "solver": "team"}
    return {"format": 1, "command": name, "pass": "fwd", "status": "passed", **where, **times, **fields}
