// Sin, Cos and Tan.
#pragma once

#include <serrate/sdk/math/angle.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// (sin(r) - r) / r^3 in terms of z = r^2, fitted for |r| <= 0.79.
SERRATE_FN float sin_series(float z) { return polynomial(z, -0.16666655f, 0.008332183f, -0.00019516822f); }
SERRATE_FN double sin_series(double z) {
  return polynomial(z, -0.1666666666666663, 0.008333333333321787, -0.0001984126982928099, 2.755731350160148e-06,
                    -2.5050727263164226e-08, 1.589495200584022e-10);
}

/// (cos(r) - 1 + r^2 / 2) / r^4 in terms of z = r^2, fitted for |r| <= 0.79.
SERRATE_FN float cos_series(float z) { return polynomial(z, 0.041666646f, -0.0013887304f, 2.4431201e-05f); }
SERRATE_FN double cos_series(double z) {
  return polynomial(z, 0.04166666666666659, -0.0013888888888872167, 2.4801587288274807e-05, -2.7557314007385855e-07,
                    2.087567684464863e-09, -1.1357264678617028e-11);
}

/// -x if the lowest of the bits is set, else x.
template <class T>
SERRATE_FN T negate_if_odd(T x, Bits<T> bits) {
  return sdk::bit_cast<T>(to_bits(x) ^ (bits << sign_position<T>));
}

template <class T>
SERRATE_FN T sine(Angle<T> angle) {
  const T r = angle.rest.high;
  const T z = r * r;
  const T sin_r = r + fma(r * z, sin_series(z), angle.rest.low);
  const T cos_r = polynomial(z, T(1), T(-0.5), cos_series(z));
  return negate_if_odd(select((angle.quadrant & 1) != 0, cos_r, sin_r), angle.quadrant >> 1);
}

template <class T>
SERRATE_FN T tangent(Angle<T> angle) {
  const auto [r, low] = normalise(angle.rest);
  const T z = r * r;
  const T parabola = fma(T(-0.5) * r, r, T(1));
  const T parabola_error = fma(T(-0.5) * r, r, 1 - parabola);
  const Wide<T> sin_r = ordered_sum(r, fma(r * z, sin_series(z), low * parabola));
  const Wide<T> cos_r = ordered_sum(parabola, fma(z * z, cos_series(z), fma(-r, low, parabola_error)));
  const bool odd = (angle.quadrant & 1) != 0;
  return negate_if_odd(narrow(divide(select(odd, cos_r, sin_r), select(odd, sin_r, cos_r))), angle.quadrant);
}

/// The base of a function that supplies `of_angle(angle, negative)`: its value at x, from |x| and the sign bit of x.
template <class Function>
struct Periodic {
  template <class T>
  static SERRATE_FN bool is_common(T x) {
    return !(abs(x) > moderate_angle_limit<T>);
  }

  template <class T>
  static SERRATE_FN T common(T x) {
    return Function::of_angle(reduce_moderate_angle(abs(x)), to_bits(x) >> sign_position<T>);
  }

  template <class T>
  static SERRATE_FN T any(T x) {
    return is_common(x) ? common(x) : rare(x);
  }

 private:
  template <class T>
  static SERRATE_COLD_FN T rare(T x) {
    if (abs(x) == infinity<T>()) return canonical_nan<T>();
    return Function::of_angle(reduce_large_angle(abs(x)), to_bits(x) >> sign_position<T>);
  }
};

}  // namespace detail

struct Sin : detail::Periodic<Sin> {
  template <class T>
  static SERRATE_FN T of_angle(detail::Angle<T> angle, detail::Bits<T> negative) {
    return detail::negate_if_odd(detail::sine(angle), negative);
  }
};

struct Cos : detail::Periodic<Cos> {
  template <class T>
  static SERRATE_FN T of_angle(detail::Angle<T> angle, detail::Bits<T> /*negative*/) {
    return detail::sine<T>({angle.quadrant + 1, angle.rest});
  }
};

struct Tan : detail::Periodic<Tan> {
  template <class T>
  static SERRATE_FN T of_angle(detail::Angle<T> angle, detail::Bits<T> negative) {
    return detail::negate_if_odd(detail::tangent(angle), negative);
  }
};

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
