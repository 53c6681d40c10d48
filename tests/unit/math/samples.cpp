#include "samples.hpp"

#include <mpfr.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <utility>

namespace serrate::math_test {
namespace {

/// Draws per family of samples: as many as MPFR can check in a few seconds.
constexpr int draws = 8000;

template <class T>
class Sampler {
 public:
  Samples<T> unary() {
    for (int exponent = lowest_exponent; exponent < Limits::max_exponent; ++exponent) {
      for (int i = 0; i <= draws / (Limits::max_exponent - lowest_exponent); ++i) add(sign() * in_binade(exponent));
      add(std::ldexp(1.0, exponent));
    }
    for (int i = 0; i < draws; ++i) {
      add(uniform(-1.1, 1.1));
      add(sign() * in_binade(integer(-Limits::digits - 3, Limits::digits)));
      add(uniform(-1, 1) * (i % 2 == 0 ? 20 : -lowest_exponent));
    }
    add_edges();
    add_quarter_turns();
    return samples_;
  }

  Samples<T> binary() {
    for (int i = 0; i < draws; ++i) {
      const double anywhere = sign() * in_binade(any_exponent());
      add(anywhere, sign() * in_binade(any_exponent()));
      add(anywhere, anywhere * uniform(-2.5, 2.5));
      add(anywhere, anywhere * in_binade(integer(-Limits::digits - 3, Limits::digits + 3)));
      add(uniform(-10, 10), uniform(-10, 10));
      add(uniform(-10, 10), integer(-40, 40));
      // Quotients that are almost integers.
      add(near(anywhere * std::floor(in_binade(integer(0, Limits::digits)))), anywhere);
      // Powers from underflow to overflow, which magnify any error in the logarithm.
      for (const double base : {std::abs(anywhere), uniform(0.5, 2), near(1)}) {
        add(base, uniform(lowest_exponent - 2, Limits::max_exponent + 1) / std::log2(static_cast<T>(base)));
      }
    }
    return samples_;
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr int lowest_exponent = Limits::min_exponent - Limits::digits;

  void add_edges() {
    using std::numbers::ln2, std::numbers::sqrt2;
    const auto add_around = [&](double edge) {
      for (int i = 0; i < draws / 25; ++i) add(sign() * near(edge));
    };
    for (const double edge : {0.25, 0.5, 1.0, 2.0, sqrt2, sqrt2 / 2, sqrt2 - 1, std::numbers::pi / 4}) add_around(edge);
    for (const double edge : {ln2 / 2, 1.5 * ln2, 86.0, 707.0, 0x1p12, 0x1p17, 0x1p27, 0x1p40}) add_around(edge);
    for (const int exponent : {Limits::max_exponent, Limits::max_exponent + 1, Limits::min_exponent - 1,
                               lowest_exponent - 1, Limits::digits + 1}) {
      add_around(exponent);
      add_around(exponent * ln2);
    }
  }

  /// The first multiples of pi/2, and for each exponent the number that comes closest to any multiple.
  void add_quarter_turns() {
    for (int i = 1; i < draws / 2; ++i) add(static_cast<double>(i * std::numbers::pi_v<long double> / 2));
    mpfr_t rest;
    mpfr_init2(rest, 1400);
    for (int exponent = 1 - Limits::digits; exponent <= Limits::max_exponent - Limits::digits; ++exponent) {
      // Its significand is the last denominator that fits in the continued fraction of 2^exponent / (pi/2).
      mpfr_const_pi(rest, MPFR_RNDN);
      mpfr_ui_div(rest, 2, rest, MPFR_RNDN);
      mpfr_mul_2si(rest, rest, exponent, MPFR_RNDN);
      double best = 0;
      for (double next = 1; next < std::ldexp(1.0, Limits::digits);) {
        mpfr_frac(rest, rest, MPFR_RNDN);
        mpfr_ui_div(rest, 1, rest, MPFR_RNDN);
        next = std::fma(std::floor(mpfr_get_d(rest, MPFR_RNDZ)), next, std::exchange(best, next));
      }
      add(std::ldexp(best, exponent));
    }
    mpfr_clear(rest);
  }

  void add(double x, double y = 0) {
    samples_.x.push_back(static_cast<T>(x));
    samples_.y.push_back(static_cast<T>(y));
  }

  double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
  int integer(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  double sign() { return integer(0, 1) == 0 ? 1 : -1; }
  int any_exponent() { return integer(lowest_exponent, Limits::max_exponent - 1); }
  double in_binade(int exponent) { return std::ldexp(uniform(1, 2), exponent); }
  /// At any distance from under an ULP to an eighth of x.
  double near(double x) { return x + x * sign() * in_binade(integer(-Limits::digits - 2, -4)); }

  std::mt19937_64 random_{1};
  Samples<T> samples_;
};

}  // namespace

template <class T>
Samples<T> special_samples(int arity) {
  using Limits = std::numeric_limits<T>;
  const T last_odd = 2 / Limits::epsilon() - 1;
  std::vector<T> values;
  for (const T value : {T(0),
                        Limits::denorm_min(),
                        3 * Limits::denorm_min(),
                        Limits::min() - Limits::denorm_min(),
                        Limits::min(),
                        T(0.5),
                        1 - Limits::epsilon() / 2,
                        T(1),
                        1 + Limits::epsilon(),
                        T(1.5),
                        T(2),
                        T(3),
                        last_odd / 2,
                        last_odd,
                        last_odd + 1,
                        Limits::max() / T(1.5),
                        Limits::max(),
                        Limits::infinity(),
                        Limits::quiet_NaN(),
                        Limits::signaling_NaN()}) {
    values.insert(values.end(), {value, -value});
  }
  if (arity == 1) return {values, values};
  Samples<T> pairs;
  for (const T x : values) {
    pairs.x.insert(pairs.x.end(), values.size(), x);
    pairs.y.insert(pairs.y.end(), values.begin(), values.end());
  }
  return pairs;
}

template <class T>
Samples<T> stratified_samples(int arity) {
  return arity == 1 ? Sampler<T>().unary() : Sampler<T>().binary();
}

template Samples<float> special_samples(int);
template Samples<double> special_samples(int);
template Samples<float> stratified_samples(int);
template Samples<double> stratified_samples(int);

}  // namespace serrate::math_test
