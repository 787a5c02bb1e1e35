// char1 to double4, and their operators, which work element by element.
#pragma once

#include "type_traits.h"

namespace __vectors {
template <class> struct Shape {};
}

#if defined(__CUDACC_RTC__)  // NVRTC has the types built in, but no operators
#define __DEFINE(name, type)
#else
#define __DEFINE(name, type)                                                                \
    struct name##1 { type x; };                                                             \
    struct alignas(2 * sizeof(type)) name##2 { type x, y; };                                \
    struct name##3 { type x, y, z; };                                                       \
    struct alignas(sizeof(type) < 8 ? 4 * sizeof(type) : 16) name##4 { type x, y, z, w; };  \
    __INLINE constexpr name##1 make_##name##1(type x) { return {x}; }                       \
    __INLINE constexpr name##2 make_##name##2(type x, type y) { return {x, y}; }            \
    __INLINE constexpr name##3 make_##name##3(type x, type y, type z) { return {x, y, z}; } \
    __INLINE constexpr name##4 make_##name##4(type x, type y, type z, type w) { return {x, y, z, w}; }
#endif
#define __SHAPE(name, type, count) \
    template <> struct __vectors::Shape<name##count> { using Element = type; static constexpr int length = count; };
#define __VECTORS(name, type) \
    __DEFINE(name, type) __SHAPE(name, type, 1) __SHAPE(name, type, 2) __SHAPE(name, type, 3) __SHAPE(name, type, 4)
#if defined(__CUDACC_RTC__)
#pragma nv_diag_suppress 1444  // CUDA 13 deprecates double4 and its kin, and HIP does not
#endif
__VECTORS(char, signed char) __VECTORS(uchar, uchar) __VECTORS(short, short) __VECTORS(ushort, ushort)
__VECTORS(int, int) __VECTORS(uint, uint) __VECTORS(long, long) __VECTORS(ulong, ulong)
__VECTORS(longlong, long long) __VECTORS(ulonglong, unsigned long long)
__VECTORS(float, float) __VECTORS(double, double)
#undef __VECTORS
#undef __SHAPE
#undef __DEFINE

namespace __vectors {

template <class Vector> using Element = typename Shape<Vector>::Element;

template <class Vector, class Operation> __INLINE constexpr Vector zip(Vector a, Vector b, Operation operation) {
    a.x = operation(a.x, b.x);
    if constexpr (Shape<Vector>::length > 1) a.y = operation(a.y, b.y);
    if constexpr (Shape<Vector>::length > 2) a.z = operation(a.z, b.z);
    if constexpr (Shape<Vector>::length > 3) a.w = operation(a.w, b.w);
    return a;
}

template <class Vector> __INLINE constexpr Vector broadcast(Element<Vector> value) {
    return __vectors::zip(Vector{}, Vector{}, [value](auto, auto) { return value; });
}

}  // namespace __vectors

#define __OF_VECTORS template <class Vector, class = __vectors::Element<Vector>> __INLINE constexpr
#define __OPERATOR(op)                                                                                    \
    __OF_VECTORS Vector operator op(Vector a, Vector b) {                                                 \
        return __vectors::zip(a, b, [](auto left, auto right) { return left op right; });                 \
    }                                                                                                     \
    __OF_VECTORS Vector operator op(Vector a, __vectors::Element<Vector> b) {                             \
        return a op __vectors::broadcast<Vector>(b);                                                      \
    }                                                                                                     \
    __OF_VECTORS Vector operator op(__vectors::Element<Vector> a, Vector b) {                             \
        return __vectors::broadcast<Vector>(a) op b;                                                      \
    }                                                                                                     \
    __OF_VECTORS Vector& operator op##=(Vector& a, std::type_identity_t<Vector> b) { return a = a op b; } \
    __OF_VECTORS Vector& operator op##=(Vector& a, __vectors::Element<Vector> b) { return a = a op b; }
__OPERATOR(+) __OPERATOR(-) __OPERATOR(*) __OPERATOR(/) __OPERATOR(%)
__OPERATOR(&) __OPERATOR(|) __OPERATOR(^) __OPERATOR(<<) __OPERATOR(>>)

__OF_VECTORS Vector operator-(Vector a) { return __vectors::zip(a, a, [](auto value, auto) { return -value; }); }
__OF_VECTORS Vector operator~(Vector a) { return __vectors::zip(a, a, [](auto value, auto) { return ~value; }); }
__OF_VECTORS bool operator==(Vector a, Vector b) {
    bool equal = true;
    __vectors::zip(a, b, [&equal](auto left, auto right) { return equal &= left == right; });
    return equal;
}
__OF_VECTORS bool operator!=(Vector a, Vector b) { return !(a == b); }
#undef __OPERATOR
#undef __OF_VECTORS
