// Asin, Acos, Atan and Atan2. Each is a multiple of pi/4 plus the function of an argument no larger than 1/2.
#pragma once

#include <serrate/sdk/math/wide.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// (asin(t) - t) / t^3 in terms of z = t^2, fitted for |t| <= 0.5.
SERRATE_FN float asin_series(float z) {
  return polynomial(z, 0.16666754f, 0.07495252f, 0.04547604f, 0.024152098f, 0.04221177f);
}
SERRATE_FN double asin_series(double z) {
  return polynomial(z, 0.16666666666666763, 0.07499999999970124, 0.044642857175262604, 0.030381942676432933,
                    0.02237221587203741, 0.01735159613705194, 0.013981010545780345, 0.011397361263673354,
                    0.010788923547847978, 0.0036737416929033327, 0.021786732687871596, -0.021111005879888012,
                    0.03269848175383076);
}

/// (atan(t) - t) / t^3 in terms of z = t^2, fitted for |t| <= 0.5.
SERRATE_FN float atan_series(float z) {
  return polynomial(z, -0.33333236f, 0.19994287f, -0.14175694f, 0.10163073f, -0.051373567f);
}
SERRATE_FN double atan_series(double z) {
  return polynomial(z, -0.33333333333332993, 0.19999999999905674, -0.14285714276591874, 0.11111110667893045,
                    -0.09090896437126474, 0.07692076732807247, -0.06663837711172983, 0.05858472066842831,
                    -0.051227352788935435, 0.0418845067748411, -0.02746475243980689, 0.010136797751377182);
}

/// quarter_turns * pi/2 + t * (1 + excess), where the first term is zero or the larger, and the excess is small.
template <class T>
SERRATE_FN T offset_angle(T quarter_turns, T t, T excess) {
  const Wide<T> offset = multiply(half_pi<T>(), quarter_turns);
  const Wide<T> sum = ordered_sum(offset.high, t);
  return sum.high + fma(t, excess, sum.low + offset.low);
}

template <class T>
SERRATE_FN bool is_near_end(T x) {
  return abs(x) > T(0.5);
}

/// The angle t * (1 + excess): acos(|x|) if `is_near_end(x)`, else asin(|x|).
template <class T>
struct Arc {
  T t;
  T excess;
};

template <class T>
SERRATE_FN Arc<T> arc(T x) {
  // acos(a) = 2 asin(sqrt((1 - a) / 2)).
  const T a = abs(x);
  const bool near_end = is_near_end(x);
  const T z = select(near_end, fma(a, T(-0.5), T(0.5)), a * a);
  return {select(near_end, 2 * sqrt(z), a), z * asin_series(z)};
}

/// The angle of the point (x, y), for y >= 0.
template <class T>
SERRATE_FN T upper_angle(T y, T x) {
  const T a = abs(x);
  const bool steep = y > a;
  const T larger = select(steep, y, a);
  const T smaller = select(steep, a, y);

  // Near the diagonal, measure from it: atan(q) = pi/4 + atan((q - 1) / (q + 1)). The difference is exact, and halving
  // keeps the sum finite.
  const bool diagonal = !(larger - smaller >= smaller);  // True of two infinities, false of two zeros.
  const T factor = select(larger > 1, T(0.5), T(1));
  const T numerator = select(diagonal, factor * (smaller - larger), smaller);
  const T denominator = select(diagonal, fma(factor, smaller, factor * larger), larger);
  // Two zeros and two infinities have an angle, though no quotient.
  const T t = select(smaller == larger, T(0), numerator / denominator);

  // Reflect in the diagonal, then in the y axis.
  const T in_octant = select(diagonal, T(0.5), T(0));
  const T in_quadrant = select(steep, 1 - in_octant, in_octant);
  const T side = copysign(T(1), x);
  const T z = t * t;
  return offset_angle(fma(side, in_quadrant, 1 - side), side * select(steep, -t, t), z * atan_series(z));
}

}  // namespace detail

struct Asin : detail::AlwaysCommon<Asin> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    const bool near_end = is_near_end(x);
    const auto [t, excess] = arc(x);
    return copysign(offset_angle(select(near_end, T(1), T(0)), select(near_end, -t, t), excess), x);
  }
};

struct Acos : detail::AlwaysCommon<Acos> {
  template <class T>
  static SERRATE_FN T common(T x) {
    using namespace detail;
    const bool near_end = is_near_end(x);
    const auto [t, excess] = arc(x);
    const T side = copysign(T(1), x);
    return offset_angle(select(near_end, 1 - side, T(1)), side * select(near_end, t, -t), excess);
  }
};

struct Atan : detail::AlwaysCommon<Atan> {
  template <class T>
  static SERRATE_FN T common(T x) {
    return copysign(detail::upper_angle(abs(x), T(1)), x);
  }
};

struct Atan2 : detail::AlwaysCommon<Atan2> {
  template <class T>
  static SERRATE_FN T common(T y, T x) {
    return copysign(detail::upper_angle(abs(y), x), y);
  }
};

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
