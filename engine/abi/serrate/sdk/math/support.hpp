// What the elementary functions share: the fields of a float, polynomials, and the base of branch-free functions.
#pragma once

#include <cstdint>
#include <serrate/sdk/portable.hpp>
#include <type_traits>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

template <class T>
inline constexpr bool is_single = std::is_same_v<T, float>;

template <class T>
using Bits = std::conditional_t<is_single<T>, std::uint32_t, std::uint64_t>;

template <class T>
SERRATE_FN constexpr T by_precision(float for_float, double for_double) {
  return is_single<T> ? static_cast<T>(for_float) : static_cast<T>(for_double);
}

template <class T>
inline constexpr int fraction_bits = is_single<T> ? 23 : 52;

template <class T>
inline constexpr int sign_position = is_single<T> ? 31 : 63;

template <class T>
inline constexpr T exponent_bias = by_precision<T>(127, 1023);

template <class T>
inline constexpr T smallest_normal = by_precision<T>(0x1p-126f, 0x1p-1022);

/// From here up, every value is an integer.
template <class T>
inline constexpr T integer_threshold = by_precision<T>(0x1p23f, 0x1p52);

/// Adding this rounds a small number to an integer and leaves it, in two's complement, in the low bits of the sum.
/// Unlike a cast it is defined for every value, and AVX2 can do it for double.
template <class T>
inline constexpr T rounding_shift = T(1.5) * integer_threshold<T>;

/// Below this, x * x is lost beside 1.
template <class T>
inline constexpr T negligible_square = by_precision<T>(0x1p-12f, 0x1p-27);

/// Below this, x is lost beside 1.
template <class T>
inline constexpr T negligible = negligible_square<T>* negligible_square<T>;

template <class T>
SERRATE_FN Bits<T> to_bits(T x) {
  return sdk::bit_cast<Bits<T>>(x);
}

/// A choice between values that are both computed already, which compiles to a blend.
template <class T>
SERRATE_FN T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

/// Keeps a NaN.
template <class T>
SERRATE_FN T clamp(T x, T low, T high) {
  const T raised = select(x < low, low, x);
  return select(raised > high, high, raised);
}

/// The integer nearest to `x * factor`, which must be under half of `integer_threshold` in magnitude.
template <class T>
SERRATE_FN T round_product(T x, T factor) {
  return fma(x, factor, rounding_shift<T>) - rounding_shift<T>;
}

/// 2^n, for an integer n that makes it a normal number.
template <class T>
SERRATE_FN T power_of_two(T n) {
  return sdk::bit_cast<T>(to_bits(n + (rounding_shift<T> + exponent_bias<T>)) << fraction_bits<T>);
}

/// The number 2^exponent * (1 + fraction), where 1 + fraction lies between sqrt(1/2) and sqrt(2).
template <class T>
struct Decomposed {
  T exponent;
  T fraction;
};

/// Exact, for a positive normal number.
template <class T>
SERRATE_FN Decomposed<T> decompose_normal(T x) {
  constexpr Bits<T> fraction_mask = is_single<T> ? 0x7fffff : 0xfffffffffffff;
  const Bits<T> root_half = to_bits(T(0.7071067811865476));
  // The offset carries into the exponent exactly when the significand reaches sqrt(2).
  const Bits<T> offset = to_bits(x) + (to_bits(T(1)) - root_half);
  const T biased = sdk::bit_cast<T>((offset >> fraction_bits<T>) | to_bits(integer_threshold<T>));
  const T significand = sdk::bit_cast<T>((offset & fraction_mask) + root_half);
  return {biased - (integer_threshold<T> + exponent_bias<T>), significand - 1};
}

/// Exact, for a positive finite number.
template <class T>
SERRATE_FN Decomposed<T> decompose(T x) {
  const bool subnormal = x < smallest_normal<T>;
  const Decomposed<T> scaled = decompose_normal(select(subnormal, x * integer_threshold<T>, x));
  return {scaled.exponent - select(subnormal, T(fraction_bits<T>), T(0)), scaled.fraction};
}

/// `constant + x * (higher[0] + x * (higher[1] + ...))`.
///
/// The coefficients in this folder are minimax fits for the least relative error of the function that they serve. They
/// were rounded one at a time, lowest first, and the others fitted again after each.
template <class T, class... Higher>
SERRATE_FN T polynomial([[maybe_unused]] T x, T constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return fma(polynomial<T>(x, higher...), x, constant);
  }
}

/// The base of a function whose `common` covers the whole domain.
template <class Function>
struct AlwaysCommon {
  template <class... T>
  static SERRATE_FN bool is_common(T...) {
    return true;
  }

  template <class... T>
  static SERRATE_FN auto any(T... arguments) {
    return Function::common(arguments...);
  }
};

}  // namespace detail

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
