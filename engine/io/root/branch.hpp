// Decodes the baskets of a TTree's branch of numbers, each as one task, straight into the whole column.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/tasks.hpp"
#include "io/disk/disk.hpp"
#include "io/disk/remote_file.hpp"
#include "io/root/pages.hpp"
#include "layout/dtype.hpp"
#include "runtime/graph/buffer.hpp"

namespace serrate::root {

/// From `first` up to `last`: entries, which are a tree's rows, or baskets.
struct Range {
  std::int64_t first = 0;
  std::int64_t last = 0;

  std::int64_t size() const { return last - first; }
  auto operator<=>(const Range&) const = default;
};

struct Branch {
  std::string name;
  Dtype dtype;
  /// The fixed dimensions of one item, as in `x[3][3]`.
  std::vector<std::int64_t> shape = {};
  /// Whether an entry is a list of items.
  bool is_jagged = false;
  /// What precedes each list, such as the 10 bytes of a std::vector.
  std::int64_t header_bytes = 0;
  /// The branch that has the lists' lengths. Without one, they come from the table at the end of each basket.
  std::shared_ptr<const Branch> counter = nullptr;

  /// Each basket's first entry, and then the number of entries. They must not decrease.
  std::vector<std::int64_t> starts = {};
  /// Where the baskets lie in the file, as far as they do.
  std::vector<files::ByteRange> places = {};
  /// The bytes of the rest, which ROOT left inside the tree's metadata.
  std::vector<std::string> embedded = {};
  /// For a field of an RNTuple, whose baskets are its clusters. If it is jagged, it has a counter.
  std::optional<Pages> pages = std::nullopt;

  Range baskets_of(Range entries) const;
  /// The entries of those baskets.
  Range widened(Range entries) const;
  /// Where those baskets lie.
  std::span<const files::ByteRange> places_of(Range entries) const;
};

/// The entries of some whole baskets.
struct Decoded {
  Range entries;
  /// For a jagged branch, in items, starting at 0.
  HostItems offsets;
  /// Booleans are bytes.
  HostItems numbers;
};

/// The offsets of these entries' lists, from a counter's baskets.
HostItems offsets_from(const Branch& counter, const Decoded& counts, Range entries);

/// Starts at once on the baskets that hold some entries. Its functions throw std::runtime_error with the reason alone.
class BranchJob {
 public:
  /// A branch with a counter needs the offsets of `branch.widened(entries)`. The file and the branch must outlive it.
  BranchJob(const files::InputFile& file, const Branch& branch, Range entries, HostItems offsets, TaskKind kind);

  Decoded finish();

 private:
  struct Key;

  bool has_tables() const { return branch_.is_jagged && !branch_.counter; }
  std::int64_t entries_in(std::int64_t basket) const { return branch_.starts[basket + 1] - branch_.starts[basket]; }
  /// Calls `work(basket)`, and adds the basket to what it throws.
  void for_basket(int index, void (BranchJob::*work)(std::int64_t));
  /// Up to `most` of a basket's first bytes, which `owner` may have to keep.
  std::string_view load(std::int64_t basket, std::int64_t most, std::shared_ptr<std::uint8_t>& owner) const;
  Key read_key(std::int64_t basket, std::string_view bytes) const;
  void count_items(std::int64_t basket);
  void decode(std::int64_t basket);
  void split_lists(std::int64_t basket, const Key& key, std::string_view contents, std::span<char> out);

  const files::InputFile& file_;
  const Branch& branch_;
  const Range baskets_;
  const Range entries_;
  std::int64_t item_bytes_;
  /// Each basket's first item, and then the number of items.
  std::vector<std::int64_t> items_;
  HostItems offsets_;
  std::shared_ptr<std::uint8_t> own_offsets_, numbers_;
  std::optional<Tasks> tasks_;  // Last, since they use the rest.
};

}  // namespace serrate::root
