// For clang: the functions of <cmath>, for float and double. ROCm's device library is not at hand, so those that the
// compiler cannot expand are in ../math/. The host takes the same code as AMD.
#pragma once

#include "../math/error_function.h"
#include "../math/hyperbolic.h"
#include "../math/powers.h"
#include "../math/remainders.h"
#include "../math/trigonometric.h"

// Each makes name##f of floats, and name of floats and of doubles.
#define __THREE(kind, define, name) \
    kind define(name##f, name, float) __REPLACEABLE define(name, name, float) __REPLACEABLE define(name, name, double)
#define __UNARY(spelling, name, type) type spelling(type x) { return __math::name(x); }
#define __BINARY(spelling, name, type) type spelling(type a, type b) { return __math::name(a, b); }
// The most basic are no templates, so that one can be passed as in reduce(value, fmaxf).
__THREE(__INLINE, __UNARY, fabs) __THREE(__INLINE, __UNARY, floor) __THREE(__INLINE, __UNARY, ceil)
__THREE(__INLINE, __UNARY, sqrt) __THREE(__INLINE, __UNARY, rsqrt) __THREE(__INLINE, __UNARY, exp)
__THREE(__INLINE, __UNARY, log) __THREE(__INLINE, __BINARY, fmin) __THREE(__INLINE, __BINARY, fmax)
#define __ONE(name) __THREE(__REPLACEABLE, __UNARY, name)
#define __TWO(name) __THREE(__REPLACEABLE, __BINARY, name)
__ONE(trunc) __ONE(round) __ONE(rint) __ONE(nearbyint) __ONE(cbrt) __ONE(exp2) __ONE(exp10) __ONE(expm1)
__ONE(log2) __ONE(log10) __ONE(log1p) __ONE(erf) __ONE(erfc) __ONE(normcdf)
__ONE(sin) __ONE(cos) __ONE(tan) __ONE(sinpi) __ONE(cospi) __ONE(asin) __ONE(acos) __ONE(atan)
__ONE(sinh) __ONE(cosh) __ONE(tanh) __ONE(asinh) __ONE(acosh) __ONE(atanh)
__TWO(pow) __TWO(atan2) __TWO(hypot) __TWO(fmod) __TWO(remainder)
__TWO(fdim) __TWO(copysign) __TWO(nextafter)
#undef __TWO
#undef __ONE
#undef __BINARY
#undef __UNARY
#undef __THREE

#define __OTHERS(suffix, type)                                                               \
    __REPLACEABLE type ldexp##suffix(type x, int power) { return __math::ldexp(x, power); }  \
    __REPLACEABLE type scalbn##suffix(type x, int power) { return __math::ldexp(x, power); } \
    __REPLACEABLE type frexp##suffix(type x, int* power) { return __math::frexp(x, power); } \
    __REPLACEABLE int ilogb##suffix(type x) { return __math::ilogb(x); }                     \
    __REPLACEABLE type modf##suffix(type x, type* whole) {                                   \
        *whole = __math::trunc(x);                                                           \
        return __math::copysign(__builtin_isinf(x) ? 0 : x - *whole, x);                     \
    }                                                                                        \
    __REPLACEABLE void sincos##suffix(type x, type* sine, type* cosine) {                    \
        const __math::Angle<type> angle = __math::reduced(x);                                \
        *sine = angle.sine(), *cosine = angle.cosine();                                      \
    }                                                                                        \
    __REPLACEABLE long lrint##suffix(type x) { return __math::rint(x); }                     \
    __REPLACEABLE long long llrint##suffix(type x) { return __math::rint(x); }               \
    __REPLACEABLE long lround##suffix(type x) { return __math::round(x); }                   \
    __REPLACEABLE long long llround##suffix(type x) { return __math::round(x); }
__OTHERS(f, float) __OTHERS(, float) __OTHERS(, double)
#undef __OTHERS

#define __CLASSES(type)                                                   \
    __REPLACEABLE bool isnan(type x) { return __builtin_isnan(x); }       \
    __REPLACEABLE bool isinf(type x) { return __builtin_isinf(x); }       \
    __REPLACEABLE bool isfinite(type x) { return __builtin_isfinite(x); } \
    __REPLACEABLE bool signbit(type x) { return __builtin_signbit(x); }   \
    __REPLACEABLE type abs(type x) { return __math::fabs(x); }
__CLASSES(float) __CLASSES(double)
#undef __CLASSES

__INLINE float fmaf(float a, float b, float c) { return __math::fma(a, b, c); }
__REPLACEABLE float fma(float a, float b, float c) { return __math::fma(a, b, c); }
__REPLACEABLE double fma(double a, double b, double c) { return __math::fma(a, b, c); }
__REPLACEABLE float pow(float x, int power) { return __math::pow(x, double(power)); }
__REPLACEABLE float nanf(const char*) { return __builtin_nanf(""); }
__REPLACEABLE double nan(const char*) { return __builtin_nan(""); }
__REPLACEABLE int abs(int x) { return __builtin_abs(x); }
__REPLACEABLE long abs(long x) { return __builtin_labs(x); }
__REPLACEABLE long long abs(long long x) { return __builtin_llabs(x); }
__REPLACEABLE long labs(long x) { return __builtin_labs(x); }
__REPLACEABLE long long llabs(long long x) { return __builtin_llabs(x); }
