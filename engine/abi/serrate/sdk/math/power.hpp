// Pow, Cbrt and Hypot.
#pragma once

#include <serrate/sdk/math/exponential.hpp>
#include <serrate/sdk/math/logarithm.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5 in terms of z = s^2, fitted for |s| <= 0.1716.
SERRATE_FN float wide_log_series(float z) { return polynomial(z, 0.40000153f, 0.2854709f, 0.23419635f); }
SERRATE_FN double wide_log_series(double z) {
  return polynomial(z, 0.4000000000000226, 0.28571428570096835, 0.22222222520430596, 0.18181784321133043,
                    0.1538675951879217, 0.13256765268036344, 0.13196829463345583);
}

/// ln(x) for a positive finite x, with a dozen extra bits: a power magnifies its error by the logarithm of the result.
template <class T>
SERRATE_FN Wide<T> wide_log(T x) {
  // ln(1 + f) = 2 atanh(s), with s = f / (2 + f).
  constexpr Wide<T> two_thirds = wide_constant<T>(0.6666666666666666, 3.700743415417188e-17);
  const auto [n, f] = decompose(x);
  const Wide<T> s = divide<T>({f, 0}, ordered_sum(T(2), f));
  const Wide<T> z = multiply(s, s);
  const Wide<T> series = add_ordered(two_thirds, multiply(z, wide_log_series(z.high)));
  const Wide<T> of_significand = add_ordered<T>({2 * s.high, 2 * s.low}, multiply(multiply(s, z), series));
  return normalise(add_ordered(multiply(ln2<T>(), n), of_significand));
}

/// e^x for a normalised x, whose low part is ignored if its high part saturates.
template <class T>
SERRATE_FN T exp_of_wide(Wide<T> x) {
  ExpArgument<T> argument = reduce_by_ln2(clamp(x.high, -exp_saturation<T>, exp_saturation<T>));
  argument.correction += select(abs(x.high) < exp_saturation<T>, x.low, T(0));
  return scale(narrow(wide_exp_near_zero(argument)), argument.n);
}

/// One step of Newton's method towards the cube root of x, with a residual that keeps its precision as it cancels.
template <class T>
SERRATE_FN T refine_cube_root(T root, T x) {
  const Wide<T> square = exact_product(root, root);
  return root - fma(square.low, root, fma(square.high, root, -x)) / (3 * square.high);
}

}  // namespace detail

/// Exact for small integer results, because the error before the last rounding is under half an ULP.
struct Pow : detail::AlwaysCommon<Pow> {
  template <class T>
  static SERRATE_FN T common(T x, T y) {
    using namespace detail;
    const T base = abs(x);
    const Wide<T> logarithm = wide_log(base);
    const T power = exp_of_wide(multiply<T>({with_log_limits(base, logarithm.high), logarithm.low}, y));
    const T magnitude = select((y == 0) | (base == 1), T(1), power);

    const bool integer = rint(y) == y;
    const bool odd = integer & (2 * rint(T(0.5) * y) != y);
    const bool undefined = !integer & (x < 0) & (base < infinity<T>());
    return select(undefined, canonical_nan<T>(), select(odd, copysign(magnitude, x), magnitude));
  }
};

/// Exact for cubes.
struct Cbrt : detail::AlwaysCommon<Cbrt> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    const T a = abs(x);
    const auto [n, f] = decompose(a);
    const T third = round_product(n, T(1.0 / 3));
    const T left_over = fma(third, T(-3), n);
    const T reduced = (1 + f) * power_of_two(left_over);

    // The first factor is cbrt(1 + f) to 19 bits, fitted for -0.293 <= f <= 0.4143. The second is the parabola through
    // cbrt(2^left_over) at -1, 0 and 1.
    T root =
        polynomial(f, T(0.999999), T(0.33332062), T(-0.11096338), T(0.062281556), T(-0.044787366), T(0.026984917)) *
        polynomial(left_over, T(1), T(0.233110262), T(0.026810788));
    root = refine_cube_root(root, reduced);
    if constexpr (!is_single<T>) root = refine_cube_root(root, reduced);
    return select((a > 0) & (a < infinity<T>()), copysign(root * power_of_two(third), x), x);
  }
};

/// Symmetric in its arguments, and exact when the squares and their sum are.
struct Hypot {
  template <class T>
  static SERRATE_FN bool is_common(T x, T y) {
    const T size = abs(x) + abs(y);
    const bool too_small = (size < 1 / safe_size<T>)&(size != 0);
    return !too_small & (size < safe_size<T>);
  }

  template <class T>
  static SERRATE_FN T common(T x, T y) {
    const T a = abs(x);
    const T b = abs(y);
    const T larger = detail::select(a > b, a, b);
    const T smaller = detail::select(a > b, b, a);
    return sqrt(fma(larger, larger, smaller * smaller));
  }

  template <class T>
  static SERRATE_FN T any(T x, T y) {
    return is_common(x, y) ? common(x, y) : rare(x, y);
  }

 private:
  /// Between this and its reciprocal, a square neither overflows nor loses bits that matter.
  template <class T>
  static constexpr T safe_size = detail::by_precision<T>(0x1p50f, 0x1p480);

  template <class T>
  static SERRATE_COLD_FN T rare(T x, T y) {
    if (abs(x) == infinity<T>() || abs(y) == infinity<T>()) return infinity<T>();
    // Brings both the largest and the smallest numbers to a safe size.
    constexpr T step = detail::by_precision<T>(0x1p99f, 0x1p700);
    const T factor = abs(x) + abs(y) > 1 ? 1 / step : step;
    return common(x * factor, y * factor) / factor;
  }
};

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
