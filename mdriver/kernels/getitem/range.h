#pragma once

#include "portable.h"

// The part of the sorted indices that point to one target.
struct alignas(8) Range {
    u32 begin, end;
};
