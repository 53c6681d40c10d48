// Random numbers that depend only on a seed, a row's key and an item's rank in its row. See docs/random.md.
#pragma once

#include <serrate/array.hpp>

namespace serrate::random {

struct Options {
  /// The result has a number for each item of this array's lists. Without it, it has one for each row.
  std::optional<Array> like = std::nullopt;
  std::int64_t seed = 0;
};

/// Float64 numbers in [0, 1). `key` has an integer for each row, such as an event number.
Array uniform(const Array& key, const Options& options = {});
/// The same with mean 0 and standard deviation 1, and independent of uniform() with the same seed.
Array normal(const Array& key, const Options& options = {});

}  // namespace serrate::random
