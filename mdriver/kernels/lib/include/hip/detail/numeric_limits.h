// std::numeric_limits. A type that it does not know has no values, so that none is silently zero.
#pragma once

#include "integer_limits.h"
#include "type_traits.h"

namespace std {

template <class Type> struct __integer_limits {
    static constexpr bool is_specialized = true, is_integer = true, is_exact = true, is_signed = is_signed_v<Type>;
    static constexpr bool has_infinity = false, has_quiet_NaN = false, is_iec559 = false;
    static constexpr int radix = 2, digits = is_same_v<Type, bool> ? 1 : 8 * sizeof(Type) - is_signed;
    static constexpr int digits10 = digits * 30103 / 100000;
    static __INLINE constexpr Type max() { return Type(~0ull >> (64 - digits)); }
    static __INLINE constexpr Type min() { return is_signed ? Type(~0ull << (digits - is_signed) << is_signed) : 0; }
    static __INLINE constexpr Type lowest() { return min(); }
    static __INLINE constexpr Type epsilon() { return 0; }
    static __INLINE constexpr Type infinity() { return 0; }
    static __INLINE constexpr Type quiet_NaN() { return 0; }
};

// Of an IEEE 754 format with so many significant bits.
template <class Type, class Bits, int Digits> struct __real_limits {
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_signed = true;
    static constexpr bool has_infinity = true, has_quiet_NaN = true, is_iec559 = true;
    static constexpr int radix = 2, digits = Digits, digits10 = (Digits - 1) * 30103 / 100000;
    static constexpr int max_digits10 = 2 + Digits * 30103 / 100000;
    static constexpr int max_exponent = 1 << (8 * sizeof(Bits) - Digits - 1), min_exponent = 3 - max_exponent;
    static __INLINE constexpr Type denorm_min() { return encoded(0, 1); }
    static __INLINE constexpr Type min() { return encoded(1, 0); }
    static __INLINE constexpr Type epsilon() { return encoded(max_exponent - Digits, 0); }
    static __INLINE constexpr Type max() { return encoded(2 * max_exponent - 1, -1); }
    static __INLINE constexpr Type lowest() { return encoded(4 * max_exponent - 1, -1); }
    static __INLINE constexpr Type infinity() { return encoded(2 * max_exponent - 1, 0); }
    static __INLINE constexpr Type quiet_NaN() { return encoded(2 * max_exponent - 1, 1l << (Digits - 2)); }

  private:
    static __INLINE constexpr Type encoded(ulong sign_and_exponent, long steps) {
        return __builtin_bit_cast(Type, Bits((sign_and_exponent << (Digits - 1)) + steps));
    }
};

struct __unknown_limits {
    static constexpr bool is_specialized = false, is_integer = false, is_signed = false;
    static constexpr bool has_infinity = false, has_quiet_NaN = false;
};

template <class Type>
struct numeric_limits : conditional_t<is_integral_v<Type>, __integer_limits<Type>, __unknown_limits> {};
template <class Type> struct numeric_limits<const Type> : numeric_limits<Type> {};
template <> struct numeric_limits<float> : __real_limits<float, uint32_t, 24> {};
template <> struct numeric_limits<double> : __real_limits<double, uint64_t, 53> {};

}  // namespace std
