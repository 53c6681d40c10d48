#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace serrate {

/// The slots of a weighted histogram, without the outer limbs that are zero in all of them. Most histograms' weights
/// reach only about ten of the 204.
class WeightSums {
 public:
  /// From whole slots, as the histogram kernel has them, with or without carries applied.
  explicit WeightSums(std::span<const std::int64_t> slots);

  /// Both are rounded once.
  double sum(std::size_t slot) const;
  double sum_of_squares(std::size_t slot) const;

  /// As they were given.
  std::vector<std::int64_t> whole_slots() const;

 private:
  /// Consecutive limbs of a whole slot.
  struct Part {
    int first;
    int count;
  };

  std::span<const std::int64_t> limbs_of(std::size_t slot) const;

  Part sums_;
  Part squares_;
  /// For each slot, its counts of weights that are not finite, and then those two parts.
  std::vector<std::int64_t> limbs_;
};

}  // namespace serrate
