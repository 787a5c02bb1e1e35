from hypothesis import strategies as st

from tests.ops.norm.family import NO_EPS, ROWS, norm_cases

CASES = norm_cases(
    "addlayernorm",
    small=["-X 45x37 -o 1 -m 3"],
    compared={"addlayernorm -X 9x5x37 -o 1 -m 3": (1, True), "addlayernorm -X 45x37 -o 1 -m 2": (1, False)},
    faults={"omitted eps": ([NO_EPS], ["-X 45x37 -o 1"])},
    invalid={
        "addlayernorm -m 1": "must be 2 or 3",
        "addlayernorm -o -1": "normalized_dim out of range",
        "addlayernorm -F 2": "no backward pass",
    },
    logged={"addlayernormfp32 -n 45 -c 37 -F 1 -m 2": "addlayernorm --input 45x37 -o 1 -m 2 -F 1"},
    random_flags=st.builds("{} -o 1 -m {}".format, ROWS, st.integers(2, 3)),
    realistic=["addlayernormfp16 --input 16384x1024 -o 1 -m 3"],
    mutated=["--input 12x200 -o 1 -m 3"],
    through_miopen=["--input 8x64 -o 1 -m 3", "--input 10x1 -o 1 -m 3"],
)
