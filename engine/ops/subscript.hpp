// A subscript, checked and put in the form that slicing applies.
#pragma once

#include "ops/traverse.hpp"

namespace serrate {

/// Positions in one dimension. Several in one subscript are read in step, as in NumPy.
struct Positions {
  Buffer index;
  /// Where a position is given rather than missing, or null for everywhere.
  Buffer valid = {};
  /// The dimensions that they make.
  std::vector<std::int64_t> shape = {};
  /// If they came from a mask, its length.
  std::optional<std::int64_t> mask_length = std::nullopt;
};

/// An index with variable-length lists, which spans as many dimensions as it has.
struct Ragged {
  Content index;
};

using Entry = std::variant<std::int64_t, Range, Ellipsis, NewAxis, Positions, Ragged>;

struct Subscript {
  /// The array, with the subscript's fields already picked.
  Content content;
  std::vector<Entry> entries;
};

/// The call's operands are the array and then each array among the indexes.
Subscript read_subscript(const Call& call, const std::vector<Index>& indexes);

/// Integers of any dtype as INT64. Those from 2^63 up stay out of range.
Buffer as_positions(const Buffer& integers);

/// Whether the index holds positions and the content is flat, so that any lists of the index look its items up.
bool is_lookup(const Content& content, const Content& index);

}  // namespace serrate
