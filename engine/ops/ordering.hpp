// The order of items that are not lists: numbers, strings, records of them, and missing values.
#pragma once

#include "ops/traverse.hpp"

namespace serrate {

/// Items compare as their keys do, most significant first.
class Keys {
 public:
  Keys(const Call& call, const Content& items) { add(call, items, {}); }

  /// The positions that put each of the packed lists in stable order.
  Buffer order(const Lists& lists, bool descending = false) const;
  /// Whether the items at `order` differ from those before them, or start a list. With no order, as they stand.
  Buffer starts_run(const Lists& lists, const Buffer& order, bool nan_is_equal) const;
  /// One INT64 for each item, in the items' ascending order, and equal for equal items.
  Buffer integers() const;

 private:
  struct Key {
    Buffer values;
    /// Set for a key that sorts the same way in both directions.
    bool is_fixed = false;
  };

  void add(const Call& call, const Content& items, const Buffer& live);

  std::vector<Key> keys_;
};

/// The runs that begin at each true item, as lists over the items, and lists of those runs for each of `lists`.
std::pair<ListsPtr, ListsPtr> split_runs(const Lists& lists, const Buffer& starts_run);

}  // namespace serrate
