// The common part of <type_traits>. NVRTC has no standard library, and ziglang's is not there for it to use.
#pragma once

#include "base.h"

namespace std {

template <class Type, Type Constant> struct integral_constant {
    using value_type = Type;
    using type = integral_constant;
    static constexpr Type value = Constant;
    constexpr operator Type() const { return Constant; }
    constexpr Type operator()() const { return Constant; }
};
template <bool Truth> using bool_constant = integral_constant<bool, Truth>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;
template <class Type> __host__ __device__ Type&& declval();

template <class Type> struct type_identity { using type = Type; };
template <class Type> using type_identity_t = typename type_identity<Type>::type;
template <bool, class Type = void> struct enable_if {};
template <class Type> struct enable_if<true, Type> : type_identity<Type> {};
template <bool Truth, class Type = void> using enable_if_t = typename enable_if<Truth, Type>::type;
template <bool, class Then, class Else> struct conditional : type_identity<Then> {};
template <class Then, class Else> struct conditional<false, Then, Else> : type_identity<Else> {};
template <bool Truth, class Then, class Else> using conditional_t = typename conditional<Truth, Then, Else>::type;

template <class, class> struct is_same : false_type {};
template <class Type> struct is_same<Type, Type> : true_type {};
template <class Left, class Right> constexpr bool is_same_v = is_same<Left, Right>::value;
template <class Type, class... Others> constexpr bool __is_among = (is_same_v<Type, Others> || ...);

#define __TRANSFORMATION(name, ...)                                    \
    template <class Type> struct name : type_identity<__VA_ARGS__> {}; \
    template <class Type> using name##_t = typename name<Type>::type;
#define __STRIPS(name, pattern) template <class Type> struct name<pattern> : type_identity<Type> {};
__TRANSFORMATION(remove_const, Type) __STRIPS(remove_const, const Type)
__TRANSFORMATION(remove_volatile, Type) __STRIPS(remove_volatile, volatile Type)
__TRANSFORMATION(remove_reference, Type) __STRIPS(remove_reference, Type&) __STRIPS(remove_reference, Type&&)
__TRANSFORMATION(remove_pointer, Type) __STRIPS(remove_pointer, Type*) __STRIPS(remove_pointer, Type* const)
__STRIPS(remove_pointer, Type* __restrict__) __STRIPS(remove_pointer, Type* const __restrict__)
__TRANSFORMATION(remove_extent, Type) __STRIPS(remove_extent, Type[])
template <class Type, size_t Length> struct remove_extent<Type[Length]> : type_identity<Type> {};
__TRANSFORMATION(remove_cv, remove_const_t<remove_volatile_t<Type>>)
__TRANSFORMATION(remove_cvref, remove_cv_t<remove_reference_t<Type>>)
__TRANSFORMATION(add_const, const Type)
__TRANSFORMATION(add_pointer, remove_reference_t<Type>*)
__TRANSFORMATION(add_lvalue_reference, Type&)
__TRANSFORMATION(underlying_type, __underlying_type(Type))
template <class Type> __host__ __device__ type_identity<Type> __by_value(Type);
__TRANSFORMATION(decay, typename decltype(std::__by_value(declval<Type>()))::type)
template <> struct decay<void> : type_identity<void> {};

#define __PREDICATE(name, ...)                                           \
    template <class Type> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class Type> constexpr bool name##_v = name<Type>::value;
__PREDICATE(is_void, is_same_v<remove_cv_t<Type>, void>)
__PREDICATE(is_null_pointer, is_same_v<remove_cv_t<Type>, nullptr_t>)
__PREDICATE(is_integral, __is_among<remove_cv_t<Type>, bool, char, wchar_t, char16_t, char32_t, int8_t, uint8_t, short,
                                    ushort, int, uint, long, ulong, long long, unsigned long long>)
__PREDICATE(is_floating_point, __is_among<remove_cv_t<Type>, float, double, long double>)
__PREDICATE(is_arithmetic, is_integral_v<Type> || is_floating_point_v<Type>)
__PREDICATE(is_signed, is_floating_point_v<Type> ||
                           __is_among<remove_cv_t<Type>, char, wchar_t, int8_t, short, int, long, long long>)
__PREDICATE(is_unsigned, is_integral_v<Type> && !is_signed_v<Type>)
__PREDICATE(is_const, !is_same_v<Type, remove_const_t<Type>>)
__PREDICATE(is_volatile, !is_same_v<Type, remove_volatile_t<Type>>)
__PREDICATE(is_pointer, !is_same_v<remove_cv_t<Type>, remove_pointer_t<remove_cv_t<Type>>>)
__PREDICATE(is_array, !is_same_v<Type, remove_extent_t<Type>>)
__PREDICATE(is_reference, !is_same_v<Type, remove_reference_t<Type>>)
__PREDICATE(is_lvalue_reference, false)
template <class Type> struct is_lvalue_reference<Type&> : true_type {};
__PREDICATE(is_rvalue_reference, is_reference_v<Type> && !is_lvalue_reference_v<Type>)
__PREDICATE(is_enum, __is_enum(Type))
__PREDICATE(is_class, __is_class(Type))
__PREDICATE(is_union, __is_union(Type))
__PREDICATE(is_empty, __is_empty(Type))
__PREDICATE(is_pod, __is_pod(Type))
__PREDICATE(is_trivial, __is_trivial(Type))
__PREDICATE(is_trivially_copyable, __is_trivially_copyable(Type))
__PREDICATE(is_standard_layout, __is_standard_layout(Type))
__PREDICATE(is_fundamental, is_arithmetic_v<Type> || is_void_v<Type> || is_null_pointer_v<Type>)
__PREDICATE(is_scalar, is_arithmetic_v<Type> || is_enum_v<Type> || is_pointer_v<Type> || is_null_pointer_v<Type>)
__PREDICATE(negation, !Type::value)

template <class Type, class Short, class Int, class Long, class LongLong, class Char>
using __of_same_rank = conditional_t<
    __is_among<remove_cv_t<Type>, long long, unsigned long long>, LongLong,
    conditional_t<sizeof(Type) == 8, Long,
                  conditional_t<sizeof(Type) == 4, Int, conditional_t<sizeof(Type) == 2, Short, Char>>>>;
__TRANSFORMATION(make_signed, __of_same_rank<Type, short, int, long, long long, int8_t>)
__TRANSFORMATION(make_unsigned, __of_same_rank<Type, ushort, uint, ulong, unsigned long long, uint8_t>)
template <class Type> struct make_signed<const Type> : add_const<make_signed_t<Type>> {};
template <class Type> struct make_unsigned<const Type> : add_const<make_unsigned_t<Type>> {};
#undef __TRANSFORMATION
#undef __STRIPS
#undef __PREDICATE

template <class Type> struct alignment_of : integral_constant<size_t, alignof(Type)> {};
template <class Type> constexpr size_t alignment_of_v = alignof(Type);
template <class Base, class Derived> struct is_base_of : bool_constant<__is_base_of(Base, Derived)> {};
template <class Base, class Derived> constexpr bool is_base_of_v = is_base_of<Base, Derived>::value;
template <class From, class To> struct is_convertible : bool_constant<__is_convertible_to(From, To)> {};
template <class From, class To> constexpr bool is_convertible_v = is_convertible<From, To>::value;
template <class Type, class... From> struct is_constructible : bool_constant<__is_constructible(Type, From...)> {};
template <class Type, class... From> constexpr bool is_constructible_v = is_constructible<Type, From...>::value;

template <class...> struct conjunction : true_type {};
template <class First, class... Rest>
struct conjunction<First, Rest...> : conditional_t<bool(First::value), conjunction<Rest...>, false_type> {};
template <class... Traits> constexpr bool conjunction_v = conjunction<Traits...>::value;
template <class...> struct disjunction : false_type {};
template <class First, class... Rest>
struct disjunction<First, Rest...> : conditional_t<bool(First::value), true_type, disjunction<Rest...>> {};
template <class... Traits> constexpr bool disjunction_v = disjunction<Traits...>::value;

template <class First, class... Rest> struct common_type : decay<First> {};
template <class First, class Second, class... Rest>
struct common_type<First, Second, Rest...>
    : common_type<decltype(true ? declval<First>() : declval<Second>()), Rest...> {};
template <class... Types> using common_type_t = typename common_type<Types...>::type;

}  // namespace std
