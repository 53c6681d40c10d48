// A program, and what becomes of its values.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <serrate/sdk/histogram.hpp>

namespace serrate::cuda {

enum class Goal : std::uint8_t {
  kStore,      ///< Writes each result to its output.
  kMark,       ///< Writes `present` to the masks, and each tile's count as kAddUp does.
  kStoreKept,  ///< Writes the results of the items in the masks, from each tile's sum on.
  kAddUp,      ///< Writes each tile's sum to tile_sums[tile + 1].
  kPrefix,     ///< Writes prefix sums to the output, from each tile's sum on.
  kCount,      ///< Counts the present items in a histogram.
  kWeigh,      ///< Adds their weights instead.
  kReduce,
};

/// The limbs of a slot that a block keeps in shared memory: those that weights from 2^-62 to 2^34 reach. Shared memory
/// adds only 32 bits atomically, so a slot has their low halves and then their high halves.
struct SharedLimbs {
  static constexpr int kFirstSum = sdk::kSumLimb + 30;
  static constexpr int kSums = 5;
  static constexpr int kFirstSquare = sdk::kSquareLimb + 60;
  static constexpr int kCount = 3 * kSums;
  /// An odd number spreads the slots over all banks.
  static constexpr int kWords = 2 * kCount + 1;

  static SERRATE_FN int limb_at(int place) { return place < kSums ? kFirstSum + place : kFirstSquare + place - kSums; }
  /// Negative for the other limbs.
  static SERRATE_FN int place_of(int limb) {
    if (limb < kFirstSum + kSums) return limb - kFirstSum;
    return limb >= kFirstSquare && limb < kFirstSquare + kCount - kSums ? limb - kFirstSquare + kSums : -1;
  }
};

/// Where the goals put values, apart from the outputs.
struct Sinks {
  std::int64_t* tile_sums = nullptr;
  std::uint32_t* masks = nullptr;  ///< A bit for each item, in whole tiles.
  sdk::UniformBins bins{1, 0, 1};
  int shared_slots = 0;       ///< The slots that a block counts in its shared memory: all or none.
  int slot_words = 1;         ///< The 32-bit words that each takes there: one, or SharedLimbs::kWords for kWeigh.
  bool leading_zero = false;  ///< Whether kPrefix writes a zero before its output.
  std::int64_t* counts = nullptr;
};

struct Job {
  const serrate_program* program;
  Goal goal;
  Sinks sinks = {};
  const serrate_output* outputs = nullptr;
  int reducer = 0;
};

}  // namespace serrate::cuda
