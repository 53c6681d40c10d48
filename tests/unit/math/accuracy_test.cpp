// Every elementary function against MPFR, and its vector path against its scalar one.
#include <gtest/gtest.h>
#include <mpfr.h>

#include <cstdint>
#include <cstdio>
#include <map>
#include <serrate/sdk/portable.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "functions.hpp"
#include "samples.hpp"

namespace serrate::math_test {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "the reference needs more bits than a double has");

/// The true value, to 64 bits.
long double reference(std::string_view name, double x, double y) {
  using Call = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
#define UNARY(Name, name) \
  {#name, [](mpfr_ptr out, mpfr_srcptr a, mpfr_srcptr, mpfr_rnd_t mode) { return mpfr_##name(out, a, mode); }},
#define BINARY(Name, name) {#name, mpfr_##name},
  static const std::map<std::string_view, Call> calls = {SERRATE_UNARY_MATH(UNARY) SERRATE_BINARY_MATH(BINARY)};
#undef UNARY
#undef BINARY
  MPFR_DECL_INIT(first, 64);
  MPFR_DECL_INIT(second, 64);
  MPFR_DECL_INIT(result, 64);
  mpfr_set_d(first, x, MPFR_RNDN);
  mpfr_set_d(second, y, MPFR_RNDN);
  calls.at(name)(result, first, second, MPFR_RNDN);
  return mpfr_get_ld(result, MPFR_RNDN);
}

template <class T>
std::string describe(const Function<T>& function, T x, T y) {
  std::ostringstream text;
  text << std::hexfloat << function.name << '(' << x;
  if (function.arity == 2) text << ", " << y;
  text << ") = " << function.scalar(x, y);
  return text.str();
}

template <class T>
auto canonical_bits(T x) {
  return sdk::bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(sdk::canonical(x));
}

template <class T>
class Math : public testing::Test {
 protected:
  static const Samples<T>& stratified(int arity) {
    static const Samples<T> by_arity[] = {stratified_samples<T>(1), stratified_samples<T>(2)};
    return by_arity[arity - 1];
  }
};

using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(Math, Precisions, );

TYPED_TEST(Math, SpecialValuesFollowC99) {
  for (const auto& function : functions<TypeParam>()) {
    const auto [x, y] = special_samples<TypeParam>(function.arity);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const TypeParam actual = function.scalar(x[i], y[i]);
      const long double expected = reference(function.name, x[i], y[i]);
      // Results such as exp(0), tanh(inf), pow(1, NaN) and underflow far past zero leave no room for error.
      const bool exact = std::abs(expected) == 1 || std::abs(expected) == 0;
      EXPECT_LE(ulp_error(actual, expected), exact ? 0 : promised_ulp) << describe(function, x[i], y[i]);
    }
  }
}

TYPED_TEST(Math, ErrorIsAtMostTwoUlp) {
  for (const auto& function : functions<TypeParam>()) {
    const auto& [x, y] = this->stratified(function.arity);
    double worst = 0;
    std::size_t at = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double error = ulp_error(function.scalar(x[i], y[i]), reference(function.name, x[i], y[i]));
      if (error > worst) {
        worst = error;
        at = i;
      }
    }
    const std::string call = describe(function, x[at], y[at]);
    EXPECT_LE(worst, function.name == "fmod" ? 0 : promised_ulp) << call;
    std::printf("%.3f ULP at %s\n", worst, call.c_str());
  }
}

TYPED_TEST(Math, VectorLoopGivesTheBitsOfScalarCode) {
  for (const auto& function : functions<TypeParam>()) {
    for (const auto& [x, y] : {special_samples<TypeParam>(function.arity), this->stratified(function.arity)}) {
      std::vector<TypeParam> results(x.size());
      function.batch(x, y, results);
      for (std::size_t i = 0; i < x.size(); ++i) {
        ASSERT_EQ(canonical_bits(results[i]), canonical_bits(function.scalar(x[i], y[i])))
            << describe(function, x[i], y[i]);
      }
    }
  }
}

}  // namespace
}  // namespace serrate::math_test
