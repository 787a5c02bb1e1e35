import numpy as np
from hypothesis import strategies as st

from tests.support.cases import Cases
from tests.support.lines import config_lines, problems_of


def philox(count, key):
    """Philox4x32-10: the first words of the counters 0, 1, 2 and so on."""
    a = np.arange(-(-count // 4), dtype=np.uint64)
    b = c = d = 0 * a
    for step in range(10):
        low, high = ((half + step * bump) % 2**32 for half, bump in ((key, 0x9E3779B9), (key >> 32, 0xBB67AE85)))
        (high_a, low_a), (high_c, low_c) = np.divmod(a * 0xD2511F53, 2**32), np.divmod(c * 0xCD9E8D57, 2**32)
        a, b, c, d = high_c ^ b ^ low, low_c, high_a ^ d ^ high, low_a
    return np.stack([a, b, c, d], axis=1).ravel()[:count]


def reference(torch, problem, t):
    p = problem.probability
    drawn = torch.tensor(philox(problem.count, problem.seed) >= p * 2**32).reshape(problem.shape)
    mask = t["mask"] == 1 if problem.ready_made else drawn
    result = torch.ops.aten.native_dropout_backward(t[problem.source], mask, p < 1 and 1 / (1 - p))
    return {"mask": mask, problem.result: result}


CASES = Cases(
    small=["-d 3,5,17,19 -p 0.1"],
    compared=[line for line in config_lines("dropout.txt") if problems_of(line)[0].count < 10_000],
    reference=reference,
    tolerance=lambda problem, largest: (1e-5, 1e-6),
    faults={
        "no scale, and half a seed": (
            [
                ("dropout/dropout.hip", "keep[i] ? values[i] * scale", "keep[i] ? values[i]"),
                ("dropout/philox.h", "u32(key >> 32)", "0"),
            ],
            ["-d 5000 -p 0.1 -F 2", "-d 5000 -m 1 -F 1"],
        )
    },
    invalid={
        "dropout -p 1.5": "from 0 to 1",
        "dropout -d 4x4": "joined by commas",
        "dropout -d 4,0": "at least 1",
        "dropout -l 4294967296": "at most 4294967295",
    },
    logged={"dropout -F 1 -d 2 -e 0 -l 1 -m 0 -p 0.5": "dropout -d 1024,1024 -p 0.5 -e 0 -l 1 -m 0 -F 1"},
    random_lines=st.builds(
        "dropout -d {} -p {} -l {}".format, st.integers(1, 5000), st.floats(0, 1), st.integers(-1, 2**32 - 1)
    ),
    examples=15,
    realistic=["dropoutbfp16 -d 16,2048,4096 -F 1"],
    mutated=["-d 24,100 -p 0.3 -e 1"],
    through_miopen=["-d 8,768 -p 0.1"],
)
