from hypothesis import strategies as st

from tests.ops.norm.family import LENGTHS, NO_EPS, norm_cases

CASES = norm_cases(
    "groupnorm",
    small=["-n 9 -c 6 -H 0 -W 3 -g 2 -m 1"],
    compared={
        "groupnorm -n 3 -c 12 -D 3 -H 4 -W 7 -g 3 -m 1": (3, True),
        "groupnorm -n 9 -c 6 -H 0 -W 3 -g 2 -m 1": (2, True),
        "groupnorm -n 9 -c 6 -H 0 -W 3 -g 2 -m 0": (2, False),
    },
    faults={"omitted eps": ([NO_EPS], ["-n 4 -c 12 -H 0 -W 50 -g 3 -m 1"])},
    invalid={
        "groupnorm -c 30 -g 4": "the 4 groups of -g (--num_groups) do not divide the 30 channels",
        "groupnorm -g 0": "at least 1",
    },
    unsupported={"groupnormfp64 -n 2 -c 8": "groupnormfp64"},
    logged={"groupnormfp16 -n 9 -c 6 -W 3 -g 2 -m 1 -F 1": "groupnormfp16 -n 9 -c 6 -D 0 -H 0 -W 3 -g 2 -m 1 -F 1"},
    random_flags=st.builds(
        lambda n, groups, each, h, w: f"-n {n} -c {groups * each} -D 0 -H {h} -W {w} -g {groups} -m 1",
        *(st.integers(1, 5), st.integers(1, 6), st.integers(1, 9), st.integers(0, 40), LENGTHS),
    ),
    realistic=["groupnormfp16 -n 32 -c 256 -D 0 -H 16 -W 16 -g 32 -m 1"],
    mutated=["-n 3 -c 8 -H 10 -W 10 -D 0 -g 4 -m 1"],
    through_miopen=["-n 4 -c 16 -D 0 -H 4 -W 4 -g 8 -m 1"],
)
