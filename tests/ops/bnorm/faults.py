"""Edits to bnorm's kernels, which the tests of the harness plant too."""

FORWARD, BACKWARD = "bnorm/forward.hip", "bnorm/backward.hip"
COMMON = "bnorm/common.h"
SHAPE = "-n 8 -c 6 -H 14 -W 14 -m 1 -i 1"
COUNT = 8 * 6 * 14 * 14
TRAIN = f"{SHAPE} -r 1"
Y = "return act(normalise[i](item.x[i]));"


def y_at(offset, value):
    return (
        COMMON,
        Y,
        f"const float y = act(normalise[i](item.x[i])); return access.offset + i == {offset} ? {value} : y;",
    )


def at_the_end(statement):
    return FORWARD, "beta}, act);", f"beta}}, act); barrier(); if (place.reports() && c == 0) {{ {statement}; }}"


FAULTS = {
    "one wrong element": (y_at(777, "y + 0.03f"), TRAIN, "output"),
    "unwritten tail": (
        (COMMON, "access.store(y,", f"if (access.offset + VEC < {COUNT}) access.store(y,"),
        TRAIN,
        "output",
    ),
    "swapped scale and bias": (
        (FORWARD, "gamma = scale[c], beta = bias[c]", "gamma = bias[c], beta = scale[c]"),
        TRAIN,
        "output",
    ),
    "missing eps": ((FORWARD, "rsqrt(variance + eps)", "rsqrt(variance)"), TRAIN, "output"),
    "biased running variance": ((FORWARD, "variance * UNBIASED", "variance"), TRAIN, "running variance"),
    "no blending": ((FORWARD, "(1 - momentum) * old.mean + momentum * mean", "mean"), TRAIN, "running mean"),
    "a NaN": (y_at(5, "bit_cast<float>(0x7FC00000u)"), TRAIN, "output"),
    "write past the end": (at_the_end(f"y[{COUNT}] = x[0]"), TRAIN, "y: buffer overrun"),
    "write before the start": (at_the_end("running_var[-1] = 1"), TRAIN, "running_var: buffer underrun"),
    "changed input": (at_the_end("const_cast<PARAM_T*>(bias)[0] = scale[0]"), TRAIN, "bias: this input was changed"),
    "missing eps, backward": ((BACKWARD, "variance + eps", "variance"), f"{SHAPE} -b 1", "dx"),
    "dropped term of dx": ((BACKWARD, "gain * sum_g * PER_VALUE", "0"), f"{SHAPE} -b 1 -s 1", "dx"),
    "ignored activation": ((COMMON, Y, "return normalise[i](item.x[i]);"), f"{SHAPE} -m 0 -f 3", "output"),
}
