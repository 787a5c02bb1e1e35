// What kernels use of <utility>, <algorithm>, <array>, <initializer_list> and <cstring>.
#pragma once

#include "type_traits.h"

#if !defined(__CUDACC_RTC__)  // NVRTC has these built in
__REPLACEABLE void* memcpy(void* to, const void* from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
__REPLACEABLE void* memset(void* to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }

namespace std {

template <class Type> __INLINE constexpr remove_reference_t<Type>&& move(Type&& value) {
    return static_cast<remove_reference_t<Type>&&>(value);
}
template <class Type> __INLINE constexpr Type&& forward(remove_reference_t<Type>& value) {
    return static_cast<Type&&>(value);
}

template <class Type> class initializer_list {
    const Type* first = nullptr;
    size_t count = 0;

  public:
    __INLINE constexpr size_t size() const { return count; }
    __INLINE constexpr const Type* begin() const { return first; }
    __INLINE constexpr const Type* end() const { return first + count; }
};

}  // namespace std
#endif

namespace std {

using ::memcpy;
using ::memset;

template <class Type> __INLINE constexpr void swap(Type& a, Type& b) {
    Type spare = std::move(a);
    a = std::move(b), b = std::move(spare);
}

template <class Type> __INLINE constexpr const Type& min(const Type& a, const Type& b) { return b < a ? b : a; }
template <class Type> __INLINE constexpr const Type& max(const Type& a, const Type& b) { return a < b ? b : a; }
template <class Type> __INLINE constexpr const Type& clamp(const Type& value, const Type& low, const Type& high) {
    return value < low ? low : high < value ? high : value;
}
template <class Type> __INLINE constexpr Type min(initializer_list<Type> values) {
    Type least = *values.begin();
    for (const Type& value : values) least = std::min(least, value);
    return least;
}
template <class Type> __INLINE constexpr Type max(initializer_list<Type> values) {
    Type most = *values.begin();
    for (const Type& value : values) most = std::max(most, value);
    return most;
}

template <class First, class Second> struct pair {
    using first_type = First;
    using second_type = Second;
    First first;
    Second second;

    __INLINE constexpr pair() : first(), second() {}
    __INLINE constexpr pair(const First& a, const Second& b) : first(a), second(b) {}
};
template <class First, class Second> __INLINE constexpr pair<First, Second> make_pair(First a, Second b) {
    return {a, b};
}

template <class Type, size_t Length> struct array {
    using value_type = Type;
    Type __elements[Length];

    __INLINE constexpr size_t size() const { return Length; }
    __INLINE constexpr Type& operator[](size_t index) { return __elements[index]; }
    __INLINE constexpr const Type& operator[](size_t index) const { return __elements[index]; }
    __INLINE constexpr Type* data() { return __elements; }
    __INLINE constexpr const Type* data() const { return __elements; }
    __INLINE constexpr Type* begin() { return __elements; }
    __INLINE constexpr const Type* begin() const { return __elements; }
    __INLINE constexpr Type* end() { return __elements + Length; }
    __INLINE constexpr const Type* end() const { return __elements + Length; }
    __INLINE constexpr void fill(const Type& value) {
        for (Type& element : __elements) element = value;
    }
};

template <class Type, Type... Values> struct integer_sequence {
    using value_type = Type;
    static constexpr size_t size() { return sizeof...(Values); }
};
template <class Type, size_t Count, Type... Values>
struct __counted : __counted<Type, Count - 1, Type(Count - 1), Values...> {};
template <class Type, Type... Values>
struct __counted<Type, 0, Values...> : type_identity<integer_sequence<Type, Values...>> {};
template <class Type, Type Count> using make_integer_sequence = typename __counted<Type, Count>::type;
template <size_t... Values> using index_sequence = integer_sequence<size_t, Values...>;
template <size_t Count> using make_index_sequence = make_integer_sequence<size_t, Count>;

}  // namespace std
