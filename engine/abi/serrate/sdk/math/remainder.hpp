// Fmod.
#pragma once

#include <serrate/sdk/math/support.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {

/// C's `fmod`: the exact remainder of a division that truncates, with the sign of x.
struct Fmod {
  template <class T>
  static SERRATE_FN bool is_common(T x, T y) {
    // The product is exact, or overflows when no finite x could reach it.
    const bool short_quotient = abs(x) < abs(y) * detail::integer_threshold<T>;
    const bool finite_divisor = abs(y) < infinity<T>();
    return short_quotient & finite_divisor;
  }

  template <class T>
  static SERRATE_FN T common(T x, T y) {
    // Rounding may carry the quotient up to the next integer. The remainder is then negative, but still exact.
    const T divisor = abs(y);
    const T remainder = fma(-trunc(abs(x) / divisor), divisor, abs(x));
    return copysign(detail::select(remainder < 0, remainder + divisor, remainder), x);
  }

  template <class T>
  static SERRATE_FN T any(T x, T y) {
    return is_common(x, y) ? common(x, y) : rare(x, y);
  }

 private:
  /// Long division, with digits as large as `common` can take.
  template <class T>
  static SERRATE_COLD_FN T rare(T x, T y) {
    if (!(abs(x) < infinity<T>() && abs(y) > 0)) return canonical_nan<T>();
    if (abs(y) == infinity<T>()) return x;
    T divisor = y;
    while (!is_common(x, divisor)) divisor *= detail::integer_threshold<T>;
    for (; divisor != y; divisor /= detail::integer_threshold<T>) x = common(x, divisor);
    return common(x, y);
  }
};

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
