// Prepares a program for the interpreter.
#pragma once

#include <serrate/plugin.h>

#include <functional>
#include <vector>

#include "interpreter/bytecode.hpp"
#include "interpreter/graph.hpp"
#include "runtime/context.hpp"

namespace serrate::cuda {

/// A program together with what a kernel does with its results.
///
/// One with too many live values for shared memory is evaluated here, slowly, and the bytecode loads its results.
class Executable {
 public:
  Executable(Context& context, const Job& job, const std::function<void(Graph&)>& consume);

  const Bytecode& code() const { return code_; }
  /// The shape of a block that has room for the program.
  int block_warps() const;
  std::size_t shared_bytes() const;

 private:
  bool try_assembling(const serrate_program& program, const std::function<void(Graph&)>& consume);

  Context& context_;
  Bytecode code_{};
  std::vector<Scratch<char>> results_;
};

/// Where the warps' slots begin in a block's shared memory, after its histogram.
SERRATE_FN int slots_start(const Sinks& sinks) {
  return (sinks.shared_slots * sinks.slot_words * 4 + kSlotUnit - 1) / kSlotUnit * kSlotUnit;
}

/// map for a program of any size, one item and one instruction at a time. `values` name instructions.
void evaluate_slowly(Context& context, const serrate_program& program, const std::vector<std::int32_t>& values,
                     const std::vector<serrate_output>& outputs);

}  // namespace serrate::cuda
