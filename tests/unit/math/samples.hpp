// Seeded arguments for the elementary functions.
#pragma once

#include <vector>

namespace serrate::math_test {

template <class T>
struct Samples {
  std::vector<T> x;
  std::vector<T> y;
};

/// Zeros, infinities, NaN, the ends of the normal and subnormal ranges, and small and huge odd and even integers, in
/// both signs. Every pair of them for two arguments.
template <class T>
Samples<T> special_samples(int arity);

/// Samples from every binade, and dense ones where a method changes, cancels or overflows.
template <class T>
Samples<T> stratified_samples(int arity);

}  // namespace serrate::math_test
