// From a pixel's number to its point, by lengths that the host knows.
#pragma once

#include "divisor.h"
#include "geometry.h"

// A 2-D problem's depth is left out when compiling.
#define EACH_REAL_AXIS(axis) UNROLL for (u32 axis = 3 - RANK; axis < 3; ++axis)

// Lengths along the axes.
struct Grid {
    Divisor along[3];

    DEVICE Point take_from(u32& index) const {
        Point point = {};
        UNROLL for (u32 iter = 0; iter < RANK; ++iter) point[2 - iter] = along[2 - iter].take_from(index);
        return point;
    }
    DEVICE u32 volume() const { return (RANK == 3 ? along[0].value : 1) * along[1].value * along[2].value; }
};

DEVICE bool within(Point size, Point point) {
    bool inside = true;
    EACH_REAL_AXIS(axis) inside &= u32(point[axis]) < u32(size[axis]);
    return inside;
}
