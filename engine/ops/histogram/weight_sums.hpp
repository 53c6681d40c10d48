#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// The slots of a weighted histogram, without the outer limbs that are zero in all of them. Most histograms' weights
/// reach only about ten of the 204.
class WeightSums {
 public:
  /// From whole slots, as the histogram kernel has them, with or without carries applied.
  explicit WeightSums(std::span<const std::int64_t> slots);

  /// For each limb, how many slots of the kernel's output use it.
  static Buffer uses_of_limbs(const Buffer& slots);
  /// Brings only the limbs to the host that those counts call for.
  WeightSums(const Buffer& slots, std::span<const std::int64_t> uses);

  /// Both are rounded once.
  double sum(std::size_t slot) const;
  double sum_of_squares(std::size_t slot) const;

  /// Both have as many slots.
  WeightSums operator+(const WeightSums& other) const;

  /// With carries applied.
  std::vector<std::int64_t> whole_slots() const;

 private:
  /// Consecutive limbs of a whole slot.
  struct Part {
    int first;
    int count;
  };

  /// All zero.
  WeightSums(std::size_t slot_count, Part sums, Part squares);
  /// All zero, with room for each limb that has a nonzero item in `used`.
  static WeightSums with_room_for(std::size_t slot_count, std::span<const std::int64_t> used);

  std::size_t width() const;
  std::size_t slot_count() const { return limbs_.size() / width(); }
  std::span<const std::int64_t> limbs_of(std::size_t slot) const;
  /// Adds the limbs that both have, and applies the carries.
  void add(std::span<const std::int64_t> limbs, Part sums, Part squares);

  Part sums_;
  Part squares_;
  /// For each slot, its counts of weights that are not finite, and then those two parts. The last limb of
  /// a part is signed, and takes the carries of the others.
  std::vector<std::int64_t> limbs_;
};

}  // namespace serrate
