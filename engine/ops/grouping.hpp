// Brings the items that lie along an axis next to each other, so that one segmented kernel serves every axis.
#pragma once

#include "ops/traverse.hpp"

namespace serrate {

/// Innermost items in groups.
struct Groups {
  /// Packed.
  ListsPtr lists;
  /// Which items are neither missing nor dead, or null for all.
  Buffer present;
  /// Each item's position along the axis, or null where that is its rank in its group.
  Buffer position;
  /// Where it is wanted: whether each group has a present item. reduce() may put a cheaper way to know in its place.
  Buffer* found = nullptr;
  /// Whether the items are gathered from across lists.
  bool is_transposed = false;

  /// One item for each group.
  Buffer reduce(serrate_reducer reducer, const Buffer& values) const;
  Buffer count() const;
  /// The position along the axis of the item with this rank in each group; -1 stays.
  Buffer position_of(const Buffer& rank) const;
  /// The same groups, with fewer items present.
  Groups only(const Buffer& mask) const;
};

struct Reduction {
  Axis axis;
  bool keepdims = false;
  /// Whether an empty group gives a missing value.
  bool mask_identity = false;
  /// Whether the results are positions of present items.
  bool gives_positions = false;
};

/// Takes the groups and their items, without an option, and gives one item for each group.
using GroupReducer = std::function<Content(const Groups&, const Content&)>;

Array reduce_along(const Call& call, const Content& content, const Reduction& how, const GroupReducer& reducer);

/// Takes the groups and their items, and gives as many items again.
using GroupMapper = std::function<Content(const Groups&, const Content&)>;

/// Puts the mapper's items where the old ones were. With no axis, the result is flat. Missing lists along the axis stay
/// in their places, unless `moves_missing` sends them last.
Array map_along(const Call& call, const Content& content, Axis axis, const GroupMapper& mapper,
                bool moves_missing = false);

/// The content as numbers, or an error. A union of numbers and booleans counts as numbers.
Primitive require_numbers(const Call& call, const Content& items, const Dtype& if_unknown = SERRATE_FLOAT64);

}  // namespace serrate
