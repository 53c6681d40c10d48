// Exp, Exp2 and Expm1. Each writes its result in terms of 2^n * e^r, with an integer n and |r| <= ln(2) / 2.
#pragma once

#include <serrate/sdk/math/wide.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// Beyond this in magnitude, e^x has long overflowed or rounded to zero.
template <class T>
inline constexpr T exp_saturation = by_precision<T>(110, 760);

/// The number n * ln(2) + head + correction, where the correction is tiny and the head has no rounding error.
template <class T>
struct ExpArgument {
  T n;
  T head;
  T correction;
};

template <class T>
SERRATE_FN ExpArgument<T> reduce_by_ln2(T x) {
  const T n = round_product(x, log2_e<T>().high);
  return {n, fma(n, -ln2<T>().high, x), n * -ln2<T>().low};
}

/// (e^r - 1 - r) / r^2, fitted for |r| <= 0.347.
SERRATE_FN float exp_series(float r) {
  return polynomial(r, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366277f, 0.0013870725f);
}
SERRATE_FN double exp_series(double r) {
  return polynomial(r, 0.5, 0.16666666666666677, 0.04166666666666668, 0.008333333333321761, 0.0013888888888896873,
                    0.00019841269885482625, 2.48015872738083e-05, 2.75572449739371e-06, 2.7557333062776045e-07,
                    2.510875924022002e-08, 2.089306235181543e-09);
}

template <class T>
SERRATE_FN T exp_near_zero(T r) {
  return polynomial(r, T(1), T(1), exp_series(r));
}

/// e^(head + correction), good to a fraction of an ULP even once 1 is subtracted. Not normalised.
template <class T>
SERRATE_FN Wide<T> wide_exp_near_zero(ExpArgument<T> argument) {
  const T r = argument.head + argument.correction;
  const Wide<T> linear = ordered_sum(T(1), argument.head);
  return {linear.high, fma(r * r, exp_series(r), linear.low + argument.correction)};
}

/// x * 2^n for x near 1. Two factors let the result overflow or be subnormal, and only the second rounds.
template <class T>
SERRATE_FN T scale(T x, T n) {
  const T half = round_product(n, T(0.5));
  return x * power_of_two(half) * power_of_two(n - half);
}

/// e^x * 2^shift, for any x and a small integer shift.
template <class T>
SERRATE_FN T shifted_exp(T x, T shift) {
  const ExpArgument<T> argument = reduce_by_ln2(clamp(x, -exp_saturation<T>, exp_saturation<T>));
  return scale(exp_near_zero(argument.head + argument.correction), argument.n + shift);
}

/// (e^x - 1) / 2, not normalised. Halving keeps 2^n finite for as long as e^x is.
template <class T>
SERRATE_FN Wide<T> half_expm1(T x) {
  // Below the range the result rounds to -1/2. Above it, twice the result overflows.
  const ExpArgument<T> argument = reduce_by_ln2(clamp(x, T(-40), by_precision<T>(89, 710)));
  const Wide<T> reduced = wide_exp_near_zero(argument);
  const T factor = power_of_two(argument.n - 1);
  return {fma(factor, reduced.high, T(-0.5)), factor * reduced.low};
}

}  // namespace detail

struct Exp : detail::AlwaysCommon<Exp> {
  template <class T>
  static SERRATE_FN T common(T x) {
    // Adding -0 is the identity, so it compiles to nothing.
    return detail::shifted_exp(x, T(-0.0));
  }
};

/// Exact for integers.
struct Exp2 : detail::AlwaysCommon<Exp2> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    constexpr T saturation = exp_saturation<T> * log2_e<T>().high;
    const T bounded = clamp(x, -saturation, saturation);
    const T n = rint(bounded);
    const T fraction = bounded - n;
    return scale(exp_near_zero(fma(fraction, ln2<T>().high, fraction * ln2<T>().low)), n);
  }
};

struct Expm1 : detail::AlwaysCommon<Expm1> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    return select(abs(x) < negligible<T>, x, 2 * narrow(half_expm1(x)));
  }
};

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
