// The storage types, and vectors of them that move in one access and stay packed in registers. Arithmetic is fp32.
#pragma once

#include "portable.h"

struct fp32 {
    float value;
    DEVICE operator float() const { return value; }
};

struct fp16 {
    u16 bits;
    DEVICE operator float() const { return half_to_float(bits); }
    static DEVICE u32 pair(float low, float high) { return floats_to_halves(low, high); }
};

struct bf16 {
    u16 bits;
    DEVICE operator float() const { return bit_cast<float>(u32(bits) << 16); }
    static DEVICE u32 pair(float low, float high) { return floats_to_bfloats(low, high); }
};

template <class T> DEVICE T rounded(float value) {
    if constexpr (sizeof(T) == 4) return {value};
    else return {u16(T::pair(value, 0.0f))};
}

// N adjacent elements, at an address aligned to their size.
template <class T, u32 N> struct alignas(N * sizeof(T) < 4 ? 4 : N * sizeof(T)) Pack {
    static constexpr u32 BYTES = N * sizeof(T), WORDS = (BYTES + 3) / 4;
    using Bits = Choose<BYTES == 2, u16, Choose<BYTES == 4, u32, Choose<BYTES == 8, Words2, Words4>>>;
    static_assert(sizeof(Bits) == BYTES);

    u32 words[WORDS];

    DEVICE float operator[](u32 i) const {
        if constexpr (sizeof(T) == 4) return bit_cast<float>(words[i]);
        else return T{u16(words[i / 2] >> i % 2 * 16)};
    }

    // Rounds element(0) ... element(N - 1).
    template <class Element> static DEVICE Pack of(Element element) {
        Pack pack;
        UNROLL for (u32 w = 0; w < WORDS; ++w) {
            if constexpr (sizeof(T) == 4) pack.words[w] = bit_cast<u32>(float(element(w)));
            else pack.words[w] = T::pair(element(2 * w), N > 1 ? element(2 * w + 1) : 0.0f);
        }
        return pack;
    }

    static DEVICE Pack load(const T* address) {
        const Bits bits = *reinterpret_cast<const Bits*>(address);
        if constexpr (BYTES == 2) return {{bits}};
        else return bit_cast<Pack>(bits);
    }

    DEVICE void store(T* address) const {
        if constexpr (BYTES == 2) *reinterpret_cast<Bits*>(address) = u16(words[0]);
        else *reinterpret_cast<Bits*>(address) = bit_cast<Bits>(*this);
    }

    // The same, for global memory only.
    DEVICE void store_global(T* address) const {
        if constexpr (BYTES < 8) store(address);
        else store_whole(reinterpret_cast<Bits*>(address), bit_cast<Bits>(*this));
    }

    // Between two uses: stops the compiler from keeping the widened values, in twice the registers.
    DEVICE void keep_packed() {
        UNROLL for (u32& word : words) opaque(word);
    }
};
