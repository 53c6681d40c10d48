// A program as one block of plain data, which can be copied to any memory space.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>

namespace serrate::kokkos {

using std::int64_t;
using std::uint64_t;

struct Program {
  /// The items to compute. The outputs begin with `first`.
  int64_t first, end;
  serrate_lists lists;
  bool uses_lists;
  /// On a device: the list of every kLandmark-th of those items, and then that of the last.
  const int64_t* landmarks;
  int instruction_count;
  int result_count;
  /// `present` can be stored as one more result.
  std::uint8_t results[SERRATE_MAX_RESULTS + 1];
  serrate_output outputs[SERRATE_MAX_RESULTS + 1];
  serrate_input inputs[SERRATE_MAX_INPUTS];
  /// The register that each instruction writes. Its a, b and c name registers too.
  std::uint8_t targets[SERRATE_MAX_INSTRUCTIONS];
  alignas(16) serrate_instruction instructions[SERRATE_MAX_INSTRUCTIONS];
};

/// Each instruction is dispatched once for this many items. A device's threads keep all their registers in one cache.
inline constexpr int kHostBatch = 128;
inline constexpr int kDeviceBatch = 4;
inline constexpr int kLandmark = 32 * kDeviceBatch;

/// Neighbours often share a slot. Counting them in separate words keeps each from waiting for the last.
inline constexpr int kTallyCopies = 4;

/// The loops that host.cpp supplies once for each instruction set.
struct HostLoops {
  /// Computes the items from `begin` to `end`, and writes them to the program's outputs.
  void (*store)(const Program& program, int64_t begin, int64_t end);
  /// Counts those values in a table with kTallyCopies words for each slot of the histogram, and for one more slot that
  /// takes the items with none.
  void (*tally)(const serrate_histogram_args& args, int type, const void* values, const std::uint8_t* present,
                int64_t begin, int64_t end, std::uint32_t* table);
};

namespace generic {
extern const HostLoops kHostLoops;
}
namespace avx2 {
extern const HostLoops kHostLoops;
}

}  // namespace serrate::kokkos
