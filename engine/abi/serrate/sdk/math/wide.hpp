// Arithmetic on unevaluated sums of two floats, for the steps that need about twice the precision.
#pragma once

#include <serrate/sdk/math/support.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// The number high + low. It is normalised when low is at most about an ULP of high.
template <class T>
struct Wide {
  T high;
  T low;
};

/// A constant, from its nearest double and the remainder.
template <class T>
SERRATE_FN constexpr Wide<T> wide_constant(double high, double low) {
  const T rounded = static_cast<T>(high);
  return {rounded, static_cast<T>(high - static_cast<double>(rounded) + low)};
}

template <class T>
SERRATE_FN constexpr Wide<T> ln2() {
  return wide_constant<T>(0.6931471805599453, 2.3190468138462996e-17);
}

template <class T>
SERRATE_FN constexpr Wide<T> log2_e() {
  return wide_constant<T>(1.4426950408889634, 2.0355273740931033e-17);
}

template <class T>
SERRATE_FN constexpr Wide<T> half_pi() {
  return wide_constant<T>(1.5707963267948966, 6.123233995736766e-17);
}

template <class T>
SERRATE_FN Wide<T> select(bool condition, Wide<T> if_true, Wide<T> if_false) {
  return {select(condition, if_true.high, if_false.high), select(condition, if_true.low, if_false.low)};
}

template <class T>
SERRATE_FN Wide<T> exact_sum(T a, T b) {
  const T sum = a + b;
  const T from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

/// Cheaper than `exact_sum`, and exact if `larger` is zero or at least as large in magnitude.
template <class T>
SERRATE_FN Wide<T> ordered_sum(T larger, T smaller) {
  const T sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

template <class T>
SERRATE_FN Wide<T> exact_product(T a, T b) {
  const T product = a * b;
  return {product, fma(a, b, -product)};
}

template <class T>
SERRATE_FN Wide<T> normalise(Wide<T> a) {
  return ordered_sum(a.high, a.low);
}

template <class T>
SERRATE_FN Wide<T> add(Wide<T> a, T b) {
  const Wide<T> sum = exact_sum(a.high, b);
  return {sum.high, sum.low + a.low};
}

/// The high parts must meet the condition of `ordered_sum`.
template <class T>
SERRATE_FN Wide<T> add_ordered(Wide<T> larger, Wide<T> smaller) {
  const Wide<T> sum = ordered_sum(larger.high, smaller.high);
  return {sum.high, sum.low + (larger.low + smaller.low)};
}

template <class T>
SERRATE_FN Wide<T> multiply(Wide<T> a, T b) {
  const Wide<T> product = exact_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

/// For normalised factors.
template <class T>
SERRATE_FN Wide<T> multiply(Wide<T> a, Wide<T> b) {
  const Wide<T> product = multiply(a, b.high);
  return {product.high, fma(a.high, b.low, product.low)};
}

/// For a normalised divisor with a finite reciprocal.
template <class T>
SERRATE_FN Wide<T> divide(Wide<T> a, Wide<T> b) {
  const T reciprocal = 1 / b.high;
  const T quotient = a.high * reciprocal;
  const T remainder = fma(-quotient, b.low, fma(-quotient, b.high, a.high) + a.low);
  return {quotient, remainder * reciprocal};
}

/// For a positive normalised number.
template <class T>
SERRATE_FN Wide<T> square_root(Wide<T> a) {
  const T root = sqrt(a.high);
  return {root, (fma(-root, root, a.high) + a.low) / (root + root)};
}

template <class T>
SERRATE_FN T narrow(Wide<T> a) {
  return a.high + a.low;
}

}  // namespace detail

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
