// A value to sum squares about, before the mean is known.
#pragma once

#include "portable.h"

// The median of value(position) at three of COUNT positions. A single value could be an outlier, and the variance
// would then cancel.
template <u64 COUNT, class Value> DEVICE float pivot_of(Value value) {
    const float a = value(COUNT * 3 / 17), b = value(COUNT * 9 / 17), c = value(COUNT * 14 / 17);
    return math::max(math::min(a, b), math::min(math::max(a, b), c));
}
