from hypothesis import strategies as st

from tests.ops.reducecalculation.cases import reference
from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines
from tests.support.shapes import choices, suffixes

LINES = config_lines("sum.txt")

CASES = Cases(
    small=["-n 6 -c 5 -W 40 -N 1"],
    compared=LINES[:1],
    further=LINES[1:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={"a NaN that is kept": ([("reduce/partial.h", "x == x ? x : 0", "x")], ["-n 6 -c 5 -W 40 -N 1"])},
    invalid={"sum -R 3": "-R (--DimToReduce) is 3", "sum -n 0": "-n (--batchsize)", "sum -O 1": "unknown flag -O"},
    logged={
        "sumbf16 -n 6 -c 5 -W 40 -F 1 -n 1": "sumbfp16 -n 6 -c 5 -D 0 -H 0 -W 40 -R 1 -N 1 -F 1",
        "sumfp32 -n 6 -c 5 -F 1 -n 0": "sum -n 6 -c 0 -D 0 -H 0 -W 5 -R 1 -N 0 -F 1",
    },
    random_lines=st.builds(
        "sum{} -n {} {}".format,
        suffixes,
        st.integers(1, 99),
        choices({"-c": (3, 0), "-D": (0, 2), "-H": (0, 5), "-W": (8, 33), "-R": (1, 0), "-N": (0, 1)}),
    ),
    more_examples=5,
    realistic=["sumfp16 -n 256 -c 256 -H 28 -W 28 -R 0"],
    mutated=["-n 1200 -c 0 -W 6"],
    through_miopen=["-n 16 -c 8 -W 32 -R 0"],
    printed={"sum -n 6 -c 5 -W 40": [*timed("Forward Sum"), "Forward Sum Verifies OK on CPU reference ({} < 1.5e-06)"]},
)
