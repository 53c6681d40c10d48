// Results that users expect to the last bit, and the arguments that must stay on the vector path.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <serrate/sdk/math.hpp>

namespace serrate::sdk::math {
namespace {

template <class T>
class ExactMath : public testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;
  static constexpr int lowest_exponent = Limits::min_exponent - Limits::digits;
  /// Every integer up to here is a T.
  static constexpr std::int64_t integer_limit = std::int64_t{1} << Limits::digits;
};

using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(ExactMath, Precisions, );

TYPED_TEST(ExactMath, PowersOfTwoAndTheirLogarithms) {
  using T = TypeParam;
  for (int n = this->lowest_exponent; n < std::numeric_limits<T>::max_exponent; ++n) {
    const T power = std::ldexp(T(1), n);
    ASSERT_EQ(Exp2::any(T(n)), power);
    ASSERT_EQ(Pow::any(T(2), T(n)), power);
    ASSERT_EQ(Log2::any(power), T(n));
  }
}

TYPED_TEST(ExactMath, Log10OfPowersOfTen) {
  using T = TypeParam;
  for (int n = std::numeric_limits<T>::min_exponent10; n <= std::numeric_limits<T>::max_exponent10; ++n) {
    ASSERT_EQ(Log10::any(static_cast<T>(std::pow(10.0L, n))), T(n));
  }
}

TYPED_TEST(ExactMath, IntegerPowersAndTheirRoots) {
  using T = TypeParam;
  for (std::int64_t base = 2; base <= 20000; ++base) {
    std::int64_t power = 1;
    for (int n = 1; power <= this->integer_limit / base; ++n) {
      power *= base;
      ASSERT_EQ(Pow::any(T(base), T(n)), T(power)) << base << " ** " << n;
      ASSERT_EQ(Pow::any(T(-base), T(n)), T(n % 2 == 0 ? power : -power)) << -base << " ** " << n;
      if (n == 2) {
        ASSERT_EQ(Pow::any(T(power), T(0.5)), T(base));
      }
      if (n == 3) {
        ASSERT_EQ(Cbrt::any(T(-power)), T(-base));
      }
    }
  }
}

TYPED_TEST(ExactMath, CubeRootsOfCubesAtEveryScale) {
  using T = TypeParam;
  for (int n = this->lowest_exponent / 3; 3 * n + 15 < std::numeric_limits<T>::max_exponent; ++n) {
    for (int root = 1; root < 32; ++root) {
      ASSERT_EQ(Cbrt::any(std::ldexp(T(root * root * root), 3 * n)), std::ldexp(T(root), n));
    }
  }
}

TYPED_TEST(ExactMath, PythagoreanTriplesAtEveryScale) {
  using T = TypeParam;
  for (int n = this->lowest_exponent; n + 5 < std::numeric_limits<T>::max_exponent; ++n) {
    const T unit = std::ldexp(T(1), n);
    ASSERT_EQ(Hypot::any(3 * unit, 4 * unit), 5 * unit);
    ASSERT_EQ(Hypot::any(-21 * unit, 20 * unit), 29 * unit);
    ASSERT_EQ(Hypot::any(T(0), -7 * unit), 7 * unit);
  }
}

TYPED_TEST(ExactMath, AxesAndDiagonalsGiveTheNearestAngle) {
  using T = TypeParam;
  constexpr long double pi = std::numbers::pi_v<long double>;
  for (const T size : {T(3), infinity<T>()}) {
    EXPECT_EQ(Atan2::any(size, size), T(pi / 4));
    EXPECT_EQ(Atan2::any(size, T(0)), T(pi / 2));
    EXPECT_EQ(Atan2::any(-size, -size), T(-3 * pi / 4));
    EXPECT_EQ(Atan2::any(T(0), -size), T(pi));
  }
  EXPECT_EQ(Atan2::any(T(-0.0), T(-0.0)), T(-pi));
  EXPECT_EQ(Atan::any(infinity<T>()), T(pi / 2));
  EXPECT_EQ(Asin::any(T(-1)), T(-pi / 2));
  EXPECT_EQ(Acos::any(T(0)), T(pi / 2));
  EXPECT_EQ(Acos::any(T(-1)), T(pi));
}

TYPED_TEST(ExactMath, EverydayArgumentsAreCommon) {
  using T = TypeParam;
  for (const T x : {T(0), T(-1e-9), T(1), T(-80)}) {
    EXPECT_TRUE(Sin::is_common(1000 * x) && Cos::is_common(1000 * x) && Tan::is_common(1000 * x)) << x;
    EXPECT_TRUE(Sinh::is_common(x) && Cosh::is_common(x)) << x;
    EXPECT_TRUE(Hypot::is_common(x, T(0)) && Hypot::is_common(x, T(1e9))) << x;
    EXPECT_TRUE(Fmod::is_common(1000 * x, T(6.28))) << x;
  }
}

}  // namespace
}  // namespace serrate::sdk::math
