// The functions that __half and __hip_bfloat16 have under the same names. It is included once for each, with __SCALAR
// and __PAIR defined as its types, and after its __hfma and the arithmetic of its pairs.

__REPLACEABLE __SCALAR __hadd(__SCALAR a, __SCALAR b) { return a + b; }
__REPLACEABLE __SCALAR __hsub(__SCALAR a, __SCALAR b) { return a - b; }
__REPLACEABLE __SCALAR __hmul(__SCALAR a, __SCALAR b) { return a * b; }
__REPLACEABLE __SCALAR __hdiv(__SCALAR a, __SCALAR b) { return a / b; }
__REPLACEABLE __SCALAR __hneg(__SCALAR a) { return -a; }
__REPLACEABLE __SCALAR __habs(__SCALAR a) { return std::bit_cast<__SCALAR>(ushort(std::bit_cast<ushort>(a) & 0x7FFF)); }
__REPLACEABLE __SCALAR __hmax(__SCALAR a, __SCALAR b) { return fmaxf(a, b); }
__REPLACEABLE __SCALAR __hmin(__SCALAR a, __SCALAR b) { return fminf(a, b); }
__REPLACEABLE bool __hisnan(__SCALAR a) { return isnan(float(a)); }
__REPLACEABLE bool __hisinf(__SCALAR a) { return isinf(float(a)); }
__REPLACEABLE __SCALAR __hmax_nan(__SCALAR a, __SCALAR b) { return __hisnan(a) || a > b ? a : b; }
__REPLACEABLE __SCALAR __hmin_nan(__SCALAR a, __SCALAR b) { return __hisnan(a) || a < b ? a : b; }

__REPLACEABLE __PAIR __h2div(__PAIR a, __PAIR b) { return {a.x / b.x, a.y / b.y}; }
__REPLACEABLE __PAIR __hneg2(__PAIR a) { return {-a.x, -a.y}; }
__REPLACEABLE __PAIR __habs2(__PAIR a) { return {__habs(a.x), __habs(a.y)}; }
__REPLACEABLE __PAIR __hmax2(__PAIR a, __PAIR b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
__REPLACEABLE __PAIR __hmin2(__PAIR a, __PAIR b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
__REPLACEABLE __PAIR __hisnan2(__PAIR a) { return {float(__hisnan(a.x)), float(__hisnan(a.y))}; }
__REPLACEABLE __PAIR __lowhigh2highlow(__PAIR a) { return {a.y, a.x}; }
__REPLACEABLE float __low2float(__PAIR a) { return a.x; }
__REPLACEABLE float __high2float(__PAIR a) { return a.y; }
__REPLACEABLE __PAIR operator-(__PAIR a) { return __hneg2(a); }

#define __OPERATOR(op, function)                                                    \
    __REPLACEABLE __PAIR operator op(__PAIR a, __PAIR b) { return function(a, b); } \
    __REPLACEABLE __PAIR& operator op##=(__PAIR& a, __PAIR b) { return a = function(a, b); }
__OPERATOR(+, __hadd2) __OPERATOR(-, __hsub2) __OPERATOR(*, __hmul2) __OPERATOR(/, __h2div)
#undef __OPERATOR

#define __COMPARISON(name, op)                                                                               \
    __REPLACEABLE bool __h##name(__SCALAR a, __SCALAR b) { return a op b; }                                  \
    __REPLACEABLE __PAIR __h##name##2(__PAIR a, __PAIR b) { return {float(a.x op b.x), float(a.y op b.y)}; } \
    __REPLACEABLE bool __hb##name##2(__PAIR a, __PAIR b) { return a.x op b.x && a.y op b.y; }
__COMPARISON(eq, ==) __COMPARISON(ne, !=) __COMPARISON(lt, <) __COMPARISON(le, <=) __COMPARISON(gt, >)
__COMPARISON(ge, >=)
#undef __COMPARISON
__REPLACEABLE bool operator==(__PAIR a, __PAIR b) { return __hbeq2(a, b); }
__REPLACEABLE bool operator!=(__PAIR a, __PAIR b) { return !__hbeq2(a, b); }

#define __FUNCTION(name, of_float)                                            \
    __REPLACEABLE __SCALAR h##name(__SCALAR a) { return of_float(float(a)); } \
    __REPLACEABLE __PAIR h2##name(__PAIR a) { return {h##name(a.x), h##name(a.y)}; }
__FUNCTION(sqrt, sqrtf) __FUNCTION(rsqrt, rsqrtf) __FUNCTION(rcp, __frcp_rn) __FUNCTION(exp, expf)
__FUNCTION(exp2, exp2f) __FUNCTION(exp10, exp10f) __FUNCTION(log, logf) __FUNCTION(log2, log2f)
__FUNCTION(log10, log10f) __FUNCTION(sin, sinf) __FUNCTION(cos, cosf) __FUNCTION(tanh, tanhf) __FUNCTION(floor, floorf)
__FUNCTION(ceil, ceilf) __FUNCTION(trunc, truncf) __FUNCTION(rint, rintf)
#undef __FUNCTION

__REPLACEABLE_ON_DEVICE __SCALAR atomicAdd(__SCALAR* address, __SCALAR value) {
    return __atomics::update(address, [=](__SCALAR old) { return old + value; });
}
__REPLACEABLE_ON_DEVICE __PAIR atomicAdd(__PAIR* address, __PAIR value) {
    return __atomics::update(address, [=](__PAIR old) { return old + value; });
}

#undef __SCALAR
#undef __PAIR
