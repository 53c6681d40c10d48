// Looking many items up in one table, by a few gathers each. These fuse into whatever consumes them, as the search
// kernel cannot. A table that is a buffer is computed at the call.
#pragma once

#include "runtime/graph/expression.hpp"

namespace serrate {

/// How many of the ascending edges are at most each FLOAT64 of `x`. NaN lies above them all.
Buffer rank_among(std::span<const double> edges, const Buffer& x);

struct Found {
  Buffer is_there;
  /// That of the first equal item in the table, where there is one.
  Buffer position;
};

/// Both are INT64, and the table is not empty.
Found find_integers(const Buffer& table, const Buffer& needles);
Buffer has_integers(const Buffer& table, const Buffer& needles);

/// The least and the largest of each INT64 buffer, in one wait.
std::vector<std::pair<std::int64_t, std::int64_t>> ranges_of(const std::vector<Buffer>& buffers);

/// How often each number below `size` occurs among the INT64 items.
Buffer count_each(const Buffer& numbers, std::int64_t size);

/// An odd multiplier that spreads neighbouring integers evenly over the highest bits: 2^64 over the golden ratio.
inline constexpr auto kSpreading = static_cast<std::int64_t>(0x9e3779b97f4a7c15U);

/// For each stretch of `step` items with these numbers, one position in it. No period in the data fits them.
Buffer sample_positions(const Buffer& numbers, const Operand& step);

/// Each item's predecessor. The first has an unspecified one.
Buffer previous(const Buffer& values);

}  // namespace serrate
