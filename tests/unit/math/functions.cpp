#include "functions.hpp"

#include <cstddef>
#include <serrate/sdk/math.hpp>

namespace serrate::math_test {
namespace {

/// Gives a function of one argument the interface of a function of two.
template <class F>
struct IgnoreSecond {
  template <class T>
  static SERRATE_FN bool is_common(T x, T) {
    return F::is_common(x);
  }
  template <class T>
  static SERRATE_FN T common(T x, T) {
    return F::common(x);
  }
  template <class T>
  static SERRATE_FN T any(T x, T) {
    return F::any(x);
  }
};

template <class F, class T>
T scalar(T x, T y) {
  return F::any(x, y);
}

template <class F, class T>
SERRATE_FN void loops(std::span<const T> x, std::span<const T> y, std::span<T> result) {
  for (std::size_t i = 0; i < x.size(); ++i) result[i] = F::common(x[i], y[i]);
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!F::is_common(x[i], y[i])) result[i] = F::any(x[i], y[i]);
  }
}

#if defined(__x86_64__)
template <class F, class T>
[[gnu::target("avx2,fma")]] void avx2_loops(std::span<const T> x, std::span<const T> y, std::span<T> result) {
  loops<F>(x, y, result);
}
#endif

template <class F, class T>
void batch(std::span<const T> x, std::span<const T> y, std::span<T> result) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2_loops<F>(x, y, result);
#endif
  loops<F>(x, y, result);
}

template <class F, class T>
constexpr Function<T> entry(std::string_view name, int arity) {
  return {name, arity, scalar<F, T>, batch<F, T>};
}

}  // namespace

template <class T>
std::span<const Function<T>> functions() {
#define UNARY(Name, name) entry<IgnoreSecond<sdk::math::Name>, T>(#name, 1),
#define BINARY(Name, name) entry<sdk::math::Name, T>(#name, 2),
  static constexpr Function<T> table[] = {SERRATE_UNARY_MATH(UNARY) SERRATE_BINARY_MATH(BINARY)};
#undef UNARY
#undef BINARY
  return table;
}

template std::span<const Function<float>> functions();
template std::span<const Function<double>> functions();

}  // namespace serrate::math_test
