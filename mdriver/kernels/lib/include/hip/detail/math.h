// <cmath>: its constants, the overloads for integers and for mixed types, and the names in std.
#pragma once

#include "numeric_limits.h"

#if !defined(__CUDACC_RTC__)  // NVRTC has the functions built in
#include "math_functions.h"
#include "math_intrinsics.h"
#endif

#define INFINITY (std::numeric_limits<float>::infinity())
#define NAN (std::numeric_limits<float>::quiet_NaN())
#define HUGE_VALF INFINITY
#define HUGE_VAL (std::numeric_limits<double>::infinity())
#define MAXFLOAT 0x1.fffffep127f

// A user's constant of one of these names stays.
#ifndef M_E
#define M_E 2.718281828459045
#endif
#ifndef M_LOG2E
#define M_LOG2E 1.4426950408889634
#endif
#ifndef M_LOG10E
#define M_LOG10E 0.4342944819032518
#endif
#ifndef M_LN2
#define M_LN2 0.6931471805599453
#endif
#ifndef M_LN10
#define M_LN10 2.302585092994046
#endif
#ifndef M_PI
#define M_PI 3.141592653589793
#endif
#ifndef M_PI_2
#define M_PI_2 1.5707963267948966
#endif
#ifndef M_PI_4
#define M_PI_4 0.7853981633974483
#endif
#ifndef M_1_PI
#define M_1_PI 0.3183098861837907
#endif
#ifndef M_2_PI
#define M_2_PI 0.6366197723675814
#endif
#ifndef M_2_SQRTPI
#define M_2_SQRTPI 1.1283791670955126
#endif
#ifndef M_SQRT2
#define M_SQRT2 1.4142135623730951
#endif
#ifndef M_SQRT1_2
#define M_SQRT1_2 0.7071067811865476
#endif

namespace __math {

// In which two arguments are computed: double if either is that or an integer, and float for the 16-bit types.
template <class Value> constexpr bool needs_double = std::is_integral_v<Value> || std::is_same_v<Value, double>;
template <class Left, class Right>
using Promoted = std::enable_if_t<std::is_convertible_v<Left, float> && std::is_convertible_v<Right, float>,
                                  std::conditional_t<needs_double<Left> || needs_double<Right>, double, float>>;

}  // namespace __math

template <class Left, class Right, class Addend, class Real = __math::Promoted<__math::Promoted<Left, Right>, Addend>>
__INLINE Real fma(Left a, Right b, Addend c) {
    return fma(Real(a), Real(b), Real(c));
}

#define __OF_INTEGER(name)                                                           \
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0> \
    __INLINE auto name(Integer x) { return name(double(x)); }
#define __IN_STD(name) namespace std { using ::name; using ::name##f; }
#define __UNARY(name) __OF_INTEGER(name) __IN_STD(name)
#define __BINARY(name)                                                             \
    template <class Left, class Right, class Real = __math::Promoted<Left, Right>> \
    __INLINE Real name(Left a, Right b) { return name(Real(a), Real(b)); }         \
    __IN_STD(name)
__UNARY(fabs) __UNARY(floor) __UNARY(ceil) __UNARY(trunc) __UNARY(round) __UNARY(rint) __UNARY(nearbyint)
__UNARY(lround) __UNARY(llround) __UNARY(lrint) __UNARY(llrint) __UNARY(sqrt) __UNARY(cbrt) __OF_INTEGER(rsqrt)
__UNARY(exp) __UNARY(exp2) __UNARY(expm1) __OF_INTEGER(exp10) __UNARY(log) __UNARY(log2) __UNARY(log10) __UNARY(log1p)
__UNARY(sin) __UNARY(cos) __UNARY(tan) __UNARY(asin) __UNARY(acos) __UNARY(atan) __UNARY(erf) __UNARY(erfc)
__UNARY(sinh) __UNARY(cosh) __UNARY(tanh) __UNARY(asinh) __UNARY(acosh) __UNARY(atanh) __UNARY(ilogb)
__BINARY(pow) __BINARY(atan2) __BINARY(hypot) __BINARY(fmod) __BINARY(remainder) __BINARY(fmin) __BINARY(fmax)
__BINARY(fdim) __BINARY(copysign) __BINARY(nextafter)
__IN_STD(fma) __IN_STD(ldexp) __IN_STD(scalbn) __IN_STD(frexp) __IN_STD(modf) __IN_STD(nan)
#undef __BINARY
#undef __UNARY
#undef __IN_STD
#undef __OF_INTEGER

// As in HIP a NaN loses here, unlike in std::min and std::max.
#define __EXTREME(name, second_wins)                                                                            \
    template <class Left, class Right, class Common = decltype(+std::declval<Left>() + +std::declval<Right>()), \
              class = std::enable_if_t<std::is_arithmetic_v<Common>>>                                           \
    __INLINE constexpr Common name(Left left, Right right) {                                                    \
        const Common a = +left, b = +right;                                                                     \
        if constexpr (std::is_floating_point_v<Common>) return f##name(a, b);                                   \
        else return second_wins ? b : a;                                                                        \
    }
__EXTREME(min, b < a) __EXTREME(max, a < b)
#undef __EXTREME

__REPLACEABLE bool isnormal(float x) { return isfinite(x) && fabsf(x) >= std::numeric_limits<float>::min(); }
__REPLACEABLE bool isnormal(double x) { return isfinite(x) && fabs(x) >= std::numeric_limits<double>::min(); }

namespace std {
using ::abs;
using ::isfinite;
using ::isinf;
using ::isnan;
using ::isnormal;
using ::labs;
using ::llabs;
using ::signbit;
}  // namespace std
