// Log, Log2, Log10 and Log1p. Each writes its argument as 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
#pragma once

#include <serrate/sdk/math/wide.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// ln(1 + f) - f + addend. The polynomial is fitted for -0.293 <= f <= 0.4143.
SERRATE_FN float log_tail(float f, float addend) {
  return fma(f * f,
             polynomial(f, -0.49999988f, 0.33333325f, -0.2500161f, 0.20002013f, -0.1660843f, 0.14180596f, -0.132475f,
                        0.12914729f, -0.0762317f),
             addend);
}

/// A polynomial in f would need twenty terms for double. With s = f / (2 + f), ln(1 + f) is 2 atanh(s), and
/// 2 s = f - (1 - s) f^2 / 2. The polynomial is (2 atanh(s) - 2 s) / s^3, fitted for |s| <= 0.1716.
SERRATE_FN double log_tail(double f, double addend) {
  const double s = f / (2 + f);
  const double z = s * s;
  const double series = polynomial(z, 0.6666666666666734, 0.39999999999416286, 0.2857142874216058, 0.2222219858721401,
                                   0.18183563963473065, 0.15314052249890114, 0.14795996640689038);
  const double half_f = 0.5 * f;
  return fma(-half_f, f, fma(s, fma(z, series, half_f * f), addend));
}

/// ln(x) + addend, for a tiny addend.
template <class T>
SERRATE_FN T natural_log(Decomposed<T> x, T addend) {
  const T tail = log_tail(x.fraction, fma(x.exponent, ln2<T>().low, addend));
  return fma(x.exponent, ln2<T>().high, x.fraction + tail);
}

/// ln(x * 2^shift), for a normalised x in the positive normal range.
template <class T>
SERRATE_FN T shifted_log(Wide<T> x, T shift) {
  const Decomposed<T> parts = decompose_normal(x.high);
  return natural_log<T>({parts.exponent + shift, parts.fraction}, x.low / x.high);
}

/// `logarithm` if x is positive and finite, and otherwise what the logarithm of x is in any base.
template <class T>
SERRATE_FN T with_log_limits(T x, T logarithm) {
  const T not_positive = select(x == 0, -infinity<T>(), canonical_nan<T>());
  return select(x > 0, select(x < infinity<T>(), logarithm, x), not_positive);
}

}  // namespace detail

struct Log : detail::AlwaysCommon<Log> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    return with_log_limits(x, natural_log(decompose(x), T(0)));
  }
};

/// Exact for powers of two.
struct Log2 : detail::AlwaysCommon<Log2> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    constexpr Wide<T> per_e = log2_e<T>();
    const auto [n, f] = decompose(x);
    const T tail = fma(log_tail(f, T(0)), per_e.high, f * per_e.low);
    return with_log_limits(x, n + fma(f, per_e.high, tail));
  }
};

/// Exact for powers of ten.
struct Log10 : detail::AlwaysCommon<Log10> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    constexpr Wide<T> per_e = wide_constant<T>(0.4342944819032518, 1.098319650216765e-17);
    constexpr Wide<T> per_two = wide_constant<T>(0.3010299956639812, -2.8037281277851704e-18);
    const auto [n, f] = decompose(x);
    const T tail = fma(log_tail(f, T(0)), per_e.high, fma(f, per_e.low, n * per_two.low));
    return with_log_limits(x, fma(n, per_two.high, fma(f, per_e.high, tail)));
  }
};

struct Log1p : detail::AlwaysCommon<Log1p> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    const Wide<T> sum = exact_sum(T(1), x);
    return select(abs(x) < negligible<T>, x, with_log_limits(sum.high, shifted_log(sum, T(0))));
  }
};

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
