// N adjacent values of any type, at an address aligned to their size. They move in one access.
#pragma once

#include "portable.h"

template <class T, u32 N> struct alignas(N * sizeof(T)) Vector {
    T of[N];

    static DEVICE Vector load(const void* address) { return bit_cast<Vector>(*static_cast<const Bits*>(address)); }
    DEVICE void store(void* address) const { *static_cast<Bits*>(address) = bit_cast<Bits>(*this); }
    DEVICE void store_global(void* address) const {
        if constexpr (BYTES < 8) store(address);
        else store_whole(static_cast<Bits*>(address), bit_cast<Bits>(*this));
    }

private:
    static constexpr u32 BYTES = N * sizeof(T);
    using Bits =
        Choose<BYTES == 16, Words4, Choose<BYTES == 8, Words2, Choose<BYTES == 4, u32, Choose<BYTES == 2, u16, char>>>>;
};
