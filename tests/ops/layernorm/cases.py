from hypothesis import strategies as st

from tests.ops.norm.family import LENGTHS, NO_EPS, norm_cases

CASES = norm_cases(
    "layernorm",
    small=["-X 45x37 -o 1 -m 1"],
    compared={
        "layernorm -X 45x37 -o 1 -m 0": (1, False),
        "layernorm -N 3 -C 5 -H 4 -W 7 -o 2 -m 1": (2, True),
        **{f"layernorm -N 3 -C 5 -H 4 -W 7 -L NHWC -o {axis} -m 1": (axis, True) for axis in range(4)},
        "layernorm -N 2 -C 70 -D 2 -H 2 -W 5 -L NDHWC -o 3 -m 1": (3, True),
    },
    faults={"omitted eps": ([NO_EPS], ["-X 45x37 -o 1 -F 1"])},
    invalid={
        "layernorm -o 4": "normalized_dim out of range: -o 4",
        "layernorm -X 8x64": "-o is 3 by default",
        "layernorm -C 0": "Invalid tensor sizes",
        "layernorm -n 8 -c 8 -H 0 -W 8": "-H must be at least 1",
        "layernorm -L NDHWC": "is for a 5-D shape",
        "layernorm -N 8 -X 8x8": "--input and -N are two ways",
    },
    logged={"layernormfp32 -n 45 -c 37 -F 2 -m 0": "layernorm -N 45 -C 0 -H 0 -W 37 -L NW -o 1 -m 0 -F 2"},
    random_flags=st.builds(
        "-N {} -C {} -H {} -W {} -L {} -o {} -m 1".format,
        *(st.integers(1, 4), LENGTHS, st.integers(1, 12), LENGTHS),
        *(st.sampled_from(["NHWC", "NCHW"]), st.integers(0, 3)),
    ),
    realistic=["layernorm -N 4096 -C 0 -H 0 -W 32768 -o 1 -m 1 -F 1 --solver solo"],
    mutated=["--input 12x200 -o 1 -m 1"],
    through_miopen=["--input 8x4x16 -o 1 -m 1 -F 1"],
)
