// How items divide into lists. Lists made from equal buffers are one object, so what has been computed or checked about
// them is known to every array that has them.
#pragma once

#include <atomic>
#include <mutex>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// Which items to take, in order: those at `index` or, if that is null, a range.
struct Selection {
  static Selection range(const Length& start, const Length& length) { return {{}, start, length}; }
  Selection(const Buffer& positions)
      : index(positions), length(positions.length()) {}  // NOLINT(google-explicit-constructor)
  Selection(Buffer positions, Length first, Length count)
      : index(std::move(positions)), start(std::move(first)), length(std::move(count)) {}

  /// Null stays null.
  Buffer from(const Buffer& source) const;

  Buffer index;
  Length start;
  Length length;
};

class Lists;
using ListsPtr = std::shared_ptr<const Lists>;

/// Lists are *packed* if they cover their content exactly and in order. Regular lists always are.
class Lists : public std::enable_shared_from_this<Lists> {
 public:
  /// The offsets run from 0 to `total`.
  static ListsPtr packed(const Buffer& offsets, const Length& total);
  static ListsPtr from_counts(const Buffer& counts);
  /// Any starts and stops, with no stop below its start.
  static ListsPtr scattered(const Buffer& starts, const Buffer& stops);
  static ListsPtr regular(Device& device, std::int64_t size, const Length& count);
  /// One list, of variable type.
  static ListsPtr single(Device& device, const Length& total);

  Device& device() const { return *device_; }
  std::uint64_t id() const { return id_; }
  const Length& count() const { return count_; }
  /// Set if the size is part of the type.
  const std::optional<std::int64_t>& size() const { return size_; }
  bool is_packed() const { return packed_; }
  bool is_scattered() const { return static_cast<bool>(starts_); }

  Buffer starts() const;
  Buffer stops() const;
  Buffer counts() const;
  /// The buffers that define the lists.
  std::vector<Buffer> buffers() const;

  // Only for packed lists.
  const Length& total() const { return total_; }
  Buffer offsets() const;
  /// As the kernels take them: null for a single list.
  Buffer kernel_offsets() const;
  /// For each item, its list and its rank in that list.
  Buffer parents() const;
  Buffer ranks() const;
  /// For each item, its list's entry in `per_list`. Null stays null.
  Buffer spread(const Buffer& per_list) const;
  /// The positions of the items with these ranks in these lists.
  Buffer positions(const Buffer& list, const Buffer& rank) const;

  struct Packing {
    ListsPtr lists;
    Selection items;
  };
  /// The same lists, packed, and the items that they then need. Every call gives the same Lists.
  Packing pack() const;
  /// Only the true items of packed lists. The result is of variable type.
  Packing filter(const Buffer& keep) const;

  /// Some of the lists, over the same content. Not for regular lists.
  ListsPtr take(const Selection& selection) const;
  /// The same lists, of variable type.
  ListsPtr irregular() const;
  ListsPtr on(Device& device) const;

  /// The same lists, but empty where the mask is false. Not for regular lists.
  ListsPtr blank(const Buffer& mask) const;
  /// Records that they are so already.
  void mark_blank(const Buffer& mask) const;
  /// Records that these lists are empty wherever `source`'s are.
  void inherit_blanks(const Lists& source) const;

  /// Whether a check of these lists found no true item in the mask, and recording that.
  bool has_passed(const Buffer& bad) const;
  void mark_passed(const Buffer& bad) const;

  /// Whether the two are known to have equal counts.
  bool matches(const Lists& other) const;
  /// Records that they do.
  void mark_matching(const Lists& other) const;

  // Use the functions above.
  Lists(Device& device, Length count);
  ~Lists();

 private:
  static ListsPtr share(const std::shared_ptr<Lists>& fresh, const Fingerprint& fingerprint);
  Packing compute_packing() const;

  Device* device_;
  std::uint64_t id_;
  std::optional<Fingerprint> shared_as_;
  Length count_;
  Length total_;
  std::optional<std::int64_t> size_;
  bool packed_ = false;
  bool uniform_ = false;  // Every list has total / count items, so offsets can wait until they are asked for.
  std::int64_t uniform_size_ = 0;
  Buffer starts_;
  Buffer stops_;

  mutable std::atomic<std::uint64_t> family_;
  mutable std::mutex mutex_;
  mutable Buffer offsets_;  // Also set, from the start, for contiguous lists that are not packed.
  mutable Buffer parents_;
  mutable std::optional<Packing> packing_;
  mutable std::vector<Fingerprint> blank_for_;
  mutable std::vector<Fingerprint> passed_;
};

}  // namespace serrate
