// The kernels other than `map`, as functions of buffers. Each is launched when its result is first needed, with the
// expressions that it is given fused into it.
//
// `offsets` divide the items into lists, starting at 0 and ending at their length. Null offsets mean one list of all
// items, and a null `present` means that every item is.
#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// The offsets of lists with these INT64 counts.
Buffer offsets_from_counts(const Buffer& counts);

/// Inclusive prefix sums of INT64, FLOAT32 or FLOAT64 values, within each list.
Buffer prefix_sums(const Buffer& values, const Buffer& offsets);

struct Compaction {
  Buffer kept;     ///< The positions of the true items.
  Buffer offsets;  ///< The lists, in terms of the kept items. Null if they were.
};
Compaction compact(const Buffer& keep, const Buffer& offsets);
Buffer true_positions(const Buffer& mask);

/// One item for each list: an INT64 rank, or the values' value type, which is not BOOL.
Buffer reduce(serrate_reducer reducer, const Buffer& values, const Buffer& offsets = {}, const Buffer& present = {});
struct Extremes {
  Buffer best;
  Buffer found;  ///< Whether each list has a present item.
};
/// The same for MIN to ARGMAX. If `found` is given, it is another way to compute that buffer, and whichever is needed
/// first supplies it.
Extremes find_extremes(serrate_reducer reducer, const Buffer& values, const Buffer& offsets, const Buffer& present,
                       const Buffer& found);
std::pair<Buffer, Buffer> complex_product(const Buffer& real, const Buffer& imaginary, const Buffer& offsets,
                                          const Buffer& present);

/// The position of the first true item, computed now.
std::optional<std::int64_t> first_true(const Buffer& mask);

/// Stable sorts within each list: the values, or the rank that each came from.
Buffer sort_values(const Buffer& values, const Buffer& offsets, bool descending = false);
Buffer sort_ranks(const Buffer& values, const Buffer& offsets, bool descending = false);

/// `base`, with INT64 values[i] at positions[i]. Those outside it are dropped, and the others are distinct.
Buffer scatter(const Buffer& base, const Buffer& positions, const Buffer& values);

/// The rank at which each INT64 needle belongs in the matching sorted list.
Buffer search(const Buffer& sorted, const Buffer& sorted_offsets, const Buffer& needles, const Buffer& needle_offsets,
              bool right);

struct Binning {
  std::int64_t bins = 0;
  double low = 0;
  double high = 0;
};
/// The histogram kernel's output. `weights` may be null. With them, one output follows another for each
/// SERRATE_MAX_WEIGHTED_LENGTH values, since the kernel's limbs could overflow beyond that.
Buffer fill_bins(const Buffer& values, const Buffer& weights, const Buffer& present, const Binning& binning);

}  // namespace serrate
