// The SDK's elementary functions as a table, and the measure of their error.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string_view>

// clang-format off
/// X(struct, name in libm and MPFR).
#define SERRATE_UNARY_MATH(X)                                                                         \
  X(Exp, exp) X(Exp2, exp2) X(Expm1, expm1) X(Log, log) X(Log2, log2) X(Log10, log10) X(Log1p, log1p) \
  X(Sin, sin) X(Cos, cos) X(Tan, tan) X(Asin, asin) X(Acos, acos) X(Atan, atan)                       \
  X(Sinh, sinh) X(Cosh, cosh) X(Tanh, tanh) X(Asinh, asinh) X(Acosh, acosh) X(Atanh, atanh) X(Cbrt, cbrt)
#define SERRATE_BINARY_MATH(X) X(Atan2, atan2) X(Hypot, hypot) X(Pow, pow) X(Fmod, fmod)
// clang-format on

namespace serrate::math_test {

inline constexpr double promised_ulp = 2;

/// A function of one argument ignores y.
template <class T>
struct Function {
  std::string_view name;
  int arity;
  /// `any`, compiled for the baseline instruction set.
  T (*scalar)(T x, T y);
  /// As a backend computes it: a vector loop over `common`, then `any` for the items that are not common.
  void (*batch)(std::span<const T> x, std::span<const T> y, std::span<T> result);
};

/// For float and double.
template <class T>
std::span<const Function<T>> functions();

/// The error of `actual`, in units of the spacing of T at `expected`. It is infinite unless the two agree in sign, in
/// being NaN and in overflowing T, and unless `actual` is zero where `expected` is.
template <class T, class Wider>
double ulp_error(T actual, Wider expected) {
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(actual) || std::isnan(expected)) return std::isnan(actual) && std::isnan(expected) ? 0 : wrong;
  if (std::signbit(actual) != std::signbit(expected)) return wrong;
  const T rounded = static_cast<T>(expected);
  if (std::isinf(actual) || std::isinf(rounded) || expected == 0) return actual == rounded ? 0 : wrong;
  const int exponent = std::max(std::ilogb(expected), std::numeric_limits<T>::min_exponent - 1);
  const Wider difference = std::abs(static_cast<Wider>(actual) - expected);
  return static_cast<double>(std::ldexp(difference, std::numeric_limits<T>::digits - 1 - exponent));
}

}  // namespace serrate::math_test
