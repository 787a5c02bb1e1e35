// An index's target is the place to which it points, counted over the indexed axes.
#pragma once

#include "portable.h"

struct alignas(8) Entry {
    u32 target, row;  // of dy
};

// The sorted entries that have one target.
struct alignas(8) Range {
    u32 begin, end;
};
