// A thread makes a patch of neighbouring targets. This gives its receptive field along one axis: the sources it needs.
#pragma once

#include "geometry.h"

// Targets count from the first of the patch, and sources from `first(number)`, where `number` is the patch's.
struct Reach {
    Axis axis;
    Index patch;

    // Backward, a patch is either whole strides, or `shared`: so short that all its cells lie in the same windows.
    CONSTEXPR bool shared() const {
        return BACKWARD && (patch % axis.stride || one_window() || (patch == 1 && longest() > axis.windows));
    }
    CONSTEXPR bool one_window() const { return axis.windows == 1 && axis.size - axis.pad >= axis.cells; }

    CONSTEXPR Index patches() const { return ceil_div(axis.targets(), patch); }
    CONSTEXPR Index first(Index number) const {
        if (!BACKWARD) return axis.start(number * patch);
        if (!shared()) return number * (patch / axis.stride) + first_window(0);
        return one_window() ? 0 : Count(greater(number * patch + axis.pad - axis.size + axis.stride, 0)) / axis.stride;
    }

    // The first and the last source of a target.
    CONSTEXPR Index low(Index target) const {
        return !BACKWARD ? target * axis.stride : shared() ? 0 : first_window(target) - first_window(0);
    }
    CONSTEXPR Index high(Index target) const {
        if (!BACKWARD) return low(target) + lesser(axis.size, axis.windows > 1 ? axis.size : axis.pad + axis.cells) - 1;
        return shared() ? lesser(longest(), axis.windows) - 1 : last_window(target) - first_window(0);
    }
    CONSTEXPR Index longest() const { return BACKWARD ? ceil_div(axis.size, axis.stride) : axis.size; }
    CONSTEXPR Index span() const { return high(patch - 1) + 1; }
    CONSTEXPR bool alike() const { return patch == 1 || shared(); }

    // The most sources between the first and the last that `count` patches in a row need.
    CONSTEXPR Index extent(Index count) const {
        return shared() ? (count * patch + axis.size - 2) / axis.stride + 1 : first(count - 1) - first(0) + span();
    }

    // A bounds check that holds for every patch is dropped when compiling.
    DEVICE bool has_source(Index number, Index source) const {
        const Index at = first(number) + source;
        if (shared())
            return one_window() || at < lesser(axis.windows, Count(number * patch + axis.pad) / axis.stride + 1);
        return (first(0) + source >= 0 || at >= 0) &&
               (first(patches() - 1) + source < axis.sources() || at < axis.sources());
    }
    DEVICE bool has_target(Index number, Index target) const {
        return (patches() - 1) * patch + target < axis.targets() || number * patch + target < axis.targets();
    }

    CONSTEXPR Index first_window(Index cell) const {
        return ceil_div(cell + axis.pad - axis.size + 1, axis.stride);
    }
    CONSTEXPR Index last_window(Index cell) const { return (cell + axis.pad) / axis.stride; }
};

CONSTEXPR Reach reach(u32 axis) { return {along(axis), Point{PATCH}[axis]}; }
CONSTEXPR Point patches() { return point_of([](u32 axis) { return reach(axis).patches(); }); }
