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

/// Where the goals put values, apart from the outputs.
struct Sinks {
  std::int64_t* tile_sums = nullptr;
  std::uint32_t* masks = nullptr;  ///< A bit for each item, in whole tiles.
  sdk::UniformBins bins{1, 0, 1};
  int shared_slots = 0;       ///< The slots that a block counts in its shared memory: all or none.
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
