// The hyperbolic functions and their inverses.
#pragma once

#include <serrate/sdk/math/exponential.hpp>
#include <serrate/sdk/math/logarithm.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// (cosh(r) - 1) / r^2 in terms of z = r^2, fitted for |r| <= 0.347.
SERRATE_FN float cosh_series(float z) { return polynomial(z, 0.5f, 0.04166646f, 0.0013935443f); }
SERRATE_FN double cosh_series(double z) {
  return polynomial(z, 0.5, 0.041666666666666685, 0.0013888888888873283, 2.4801587349202246e-05, 2.7557251819390437e-07,
                    2.0921770075891753e-09);
}

/// (sinh(r) - r) / r^3 in terms of z = r^2, fitted for |r| <= 0.347.
SERRATE_FN float sinh_series(float z) { return polynomial(z, 0.16666542f, 0.008366717f); }
SERRATE_FN double sinh_series(double z) {
  return polynomial(z, 0.16666666666666677, 0.008333333333321386, 0.0001984126988681427, 2.7557243456307937e-06,
                    2.510931795780987e-08);
}

/// Up to here, 2^(-n - 1) in `hyperbolic` is a normal number.
template <class T>
inline constexpr T hyperbolic_limit = by_precision<T>(86, 707);

/// f(x) for 0 <= x <= `hyperbolic_limit`, where f is cosh if `sign` is 1 and sinh if it is -1.
///
/// With x = a + r and a = n ln(2), f(x) = f(a) cosh(r) + f'(a) sinh(r), and f(a) and f'(a) are sums of two powers of
/// two. That needs no division, and no separate path for a small x.
template <class T>
SERRATE_FN T hyperbolic(T x, T sign) {
  const auto [n, head, correction] = reduce_by_ln2(x);
  const T r = head + correction;
  const T z = r * r;
  const T rising = power_of_two(n - 1);
  const T falling = sign * power_of_two(-1 - n);
  const Wide<T> value = ordered_sum(rising, falling);
  const T slope = rising - falling;
  const T odd_tail = fma(slope, fma(r * z, sinh_series(z), correction), value.low);
  return value.high + fma(slope, head, fma(value.high, z * cosh_series(z), odd_tail));
}

/// Past `hyperbolic_limit`, sinh and cosh are both e^x / 2.
template <class T>
SERRATE_COLD_FN T large_hyperbolic(T x) {
  return shifted_exp(x, T(-1));
}

/// ln(x + sqrt(x^2 + offset)), for a positive x and an offset of 1 or -1 that leaves a positive number under the root.
template <class T>
SERRATE_FN T inverse_hyperbolic(T x, T offset) {
  const Wide<T> sum = add(square_root(normalise(add(exact_product(x, x), offset))), x);
  // The square may overflow, but long before that the sum is 2 x.
  const bool large = x > 1 / negligible_square<T>;
  const T result = shifted_log(select(large, Wide<T>{x, 0}, sum), select(large, T(1), T(0)));
  return select(x < infinity<T>(), result, x);
}

}  // namespace detail

struct Sinh {
  template <class T>
  static SERRATE_FN bool is_common(T x) {
    return !(abs(x) > detail::hyperbolic_limit<T>);
  }

  template <class T>
  static SERRATE_FN T common(T x) {
    return copysign(detail::hyperbolic(abs(x), T(-1)), x);
  }

  template <class T>
  static SERRATE_FN T any(T x) {
    return is_common(x) ? common(x) : copysign(detail::large_hyperbolic(abs(x)), x);
  }
};

struct Cosh {
  template <class T>
  static SERRATE_FN bool is_common(T x) {
    return Sinh::is_common(x);
  }

  template <class T>
  static SERRATE_FN T common(T x) {
    return detail::hyperbolic(abs(x), T(1));
  }

  template <class T>
  static SERRATE_FN T any(T x) {
    return is_common(x) ? common(x) : detail::large_hyperbolic(abs(x));
  }
};

struct Tanh : detail::AlwaysCommon<Tanh> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    constexpr T rounds_to_one = by_precision<T>(9.1f, 19.1);
    // tanh(x) = h / (h + 1), with h = (e^2x - 1) / 2.
    const Wide<T> h = normalise(half_expm1(2 * abs(x)));
    const T ratio = select(abs(x) > rounds_to_one, T(1), narrow(divide(h, add(h, T(1)))));
    return select(abs(x) < negligible_square<T>, x, copysign(ratio, x));
  }
};

struct Asinh : detail::AlwaysCommon<Asinh> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    return select(abs(x) < negligible_square<T>, x, copysign(inverse_hyperbolic(abs(x), T(1)), x));
  }
};

struct Acosh : detail::AlwaysCommon<Acosh> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    return select(x > 1, inverse_hyperbolic(x, T(-1)), select(x == 1, T(0), canonical_nan<T>()));
  }
};

struct Atanh : detail::AlwaysCommon<Atanh> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    const T a = abs(x);
    const Wide<T> ratio = normalise(divide(ordered_sum(T(1), a), ordered_sum(T(1), -a)));
    const T outside = select(a == 1, infinity<T>(), canonical_nan<T>());
    const T magnitude = select(a < 1, T(0.5) * shifted_log(ratio, T(0)), outside);
    return select(a < negligible_square<T>, x, copysign(magnitude, x));
  }
};

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
