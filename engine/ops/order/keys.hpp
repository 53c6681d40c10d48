// The order of items that are not lists: numbers, strings, records of them, and missing values.
#pragma once

#include "ops/traverse.hpp"

namespace serrate {

/// Items compare as their keys do, most significant first.
class Keys {
 public:
  /// Items are compared only within these packed lists or, if those are null, all with each other.
  Keys(const Call& call, const Content& items, ListsPtr lists = {});

  /// The positions that put each list in stable order.
  Buffer order(bool descending = false) const;
  /// Whether the items at `order` differ from those before them, or start a list. With no order, as they stand.
  Buffer starts_run(const Buffer& order, bool nan_is_equal) const;

  struct Runs {
    Buffer order;
    /// The runs of equal items in that order, and lists of those runs.
    ListsPtr runs, lists;
  };
  /// NaN equals NaN.
  Runs runs() const;
  /// One INT64 for each item, in the items' ascending order, and equal for equal items.
  Buffer integers() const;

 private:
  struct Key {
    Buffer values;
    /// Set for a key that sorts the same way in both directions.
    bool is_fixed = false;
  };

  void add(const Call& call, const Content& items, const Buffer& live);
  /// Many items of integers, as one number from 0 to below a limit, if that fits an INT64.
  std::optional<std::pair<Buffer, std::int64_t>> as_one_number() const;

  ListsPtr lists_;
  std::vector<Key> keys_;
};

/// The strings as lists of variable type, which are empty where they are dead.
List live_strings(const Content& strings, const Buffer& live);

/// The runs that begin at each true item, as lists over the items, and lists of those runs for each of `lists`.
std::pair<ListsPtr, ListsPtr> split_runs(const Lists& lists, const Buffer& starts_run);

}  // namespace serrate
