// For clang: the fast functions, and the operations and conversions that name their rounding.
#pragma once

#include "math_functions.h"

#if defined(__AMDGCN__)
__INLINE float __expf(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504f); }
__REPLACEABLE float __exp10f(float x) { return __builtin_amdgcn_exp2f(x * 3.32192809f); }
__REPLACEABLE float __log2f(float x) { return __builtin_amdgcn_logf(x); }
__INLINE float __logf(float x) { return __builtin_amdgcn_logf(x) * 0.69314718f; }
__REPLACEABLE float __log10f(float x) { return __builtin_amdgcn_logf(x) * 0.30103f; }
__REPLACEABLE float __sinf(float x) { return __builtin_sinf(x); }
__REPLACEABLE float __cosf(float x) { return __builtin_cosf(x); }
#else
__INLINE float __expf(float x) { return expf(x); }
__REPLACEABLE float __exp10f(float x) { return exp10f(x); }
__REPLACEABLE float __log2f(float x) { return log2f(x); }
__INLINE float __logf(float x) { return logf(x); }
__REPLACEABLE float __log10f(float x) { return log10f(x); }
__REPLACEABLE float __sinf(float x) { return sinf(x); }
__REPLACEABLE float __cosf(float x) { return cosf(x); }
#endif
__REPLACEABLE void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
__REPLACEABLE float __tanf(float x) { return tanf(x); }
__REPLACEABLE float __powf(float x, float power) { return powf(x, power); }
__REPLACEABLE float __fdividef(float a, float b) { return a / b; }
__REPLACEABLE float fdividef(float a, float b) { return a / b; }
__REPLACEABLE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

#define __ROUNDED(letter, type)                                                       \
    __REPLACEABLE type __##letter##add_rn(type a, type b) { __UNFUSED return a + b; } \
    __REPLACEABLE type __##letter##sub_rn(type a, type b) { __UNFUSED return a - b; } \
    __REPLACEABLE type __##letter##mul_rn(type a, type b) { __UNFUSED return a * b; } \
    __REPLACEABLE type __##letter##div_rn(type a, type b) { return a / b; }           \
    __REPLACEABLE type __##letter##rcp_rn(type x) { return 1 / x; }                   \
    __REPLACEABLE type __##letter##sqrt_rn(type x) { return sqrt(x); }
__ROUNDED(f, float) __ROUNDED(d, double)
#undef __ROUNDED
__REPLACEABLE float __frsqrt_rn(float x) { return rsqrtf(x); }
__REPLACEABLE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
__REPLACEABLE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
__REPLACEABLE float __double2float_rn(double x) { return x; }

namespace __math {

// As GPUs convert: to the nearest end of the range, and NaN to zero.
template <class Integer, class Real> __INLINE Integer saturated(Real whole) {
    using Range = std::numeric_limits<Integer>;
    if (whole != whole) return 0;
    return whole <= Real(Range::min()) ? Range::min() : whole >= Real(Range::max()) ? Range::max() : Integer(whole);
}

}  // namespace __math

#define __TO_INTEGER(real, name, type, mode, rounding) \
    __REPLACEABLE type __##real##2##name##_##mode(real x) { return __math::saturated<type>(rounding(x)); }
#define __CONVERSIONS(real, name, type)                                                \
    __TO_INTEGER(real, name, type, rn, rint) __TO_INTEGER(real, name, type, rz, trunc) \
    __TO_INTEGER(real, name, type, rd, floor) __TO_INTEGER(real, name, type, ru, ceil) \
    __REPLACEABLE real __##name##2##real##_rn(type x) { return x; }
__CONVERSIONS(float, int, int) __CONVERSIONS(float, uint, uint) __CONVERSIONS(float, ll, long long)
__CONVERSIONS(double, int, int) __CONVERSIONS(double, uint, uint) __CONVERSIONS(double, ll, long long)
#undef __CONVERSIONS
#undef __TO_INTEGER
