// A program as one block of plain data, which can be copied to any memory space.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>

namespace serrate::kokkos {

using std::int64_t;
using std::uint64_t;

struct Program {
  int64_t length;
  serrate_lists lists;
  bool uses_lists;
  int instruction_count;
  int result_count;
  int present;  ///< A register, or SERRATE_NO_VALUE.
  /// Compaction stores `present` as one more result.
  std::uint8_t results[SERRATE_MAX_RESULTS + 1];
  serrate_output outputs[SERRATE_MAX_RESULTS + 1];
  serrate_input inputs[SERRATE_MAX_INPUTS];
  /// The register that each instruction writes. Its a, b and c name registers too.
  std::uint8_t targets[SERRATE_MAX_INSTRUCTIONS];
  serrate_instruction instructions[SERRATE_MAX_INSTRUCTIONS];
};

/// On a host, each instruction is dispatched once for this many items.
inline constexpr int kBatch = 128;

struct alignas(64) BatchRegister {
  unsigned char bytes[kBatch * sizeof(uint64_t)];
};

/// The host's interpreter, which batch.cpp supplies once for each instruction set.
struct BatchLoops {
  /// Computes the items from `begin`, as many as fit. `list` holds that item or an earlier one, and is moved up to it.
  void (*run)(const Program& program, BatchRegister* registers, int64_t begin, int64_t& list);
  void (*store)(const BatchRegister& values, const serrate_output& output, int64_t begin, int count);
};

namespace generic {
extern const BatchLoops kBatchLoops;
}
namespace avx2 {
extern const BatchLoops kBatchLoops;
}

}  // namespace serrate::kokkos
