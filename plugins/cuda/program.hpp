// Preparing a program for the interpreter, and running it.
#pragma once

#include <serrate/plugin.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "bytecode.hpp"
#include "context.hpp"
#include "graph.hpp"
#include "tuning.hpp"

namespace serrate::cuda {

inline int result_type(const serrate_program& program) { return program.instructions[program.results[0]].type; }

/// The array that the program's one result merely loads, with every item present; otherwise null.
const serrate_input* plain_input(const serrate_program& program);

/// Calls queue(first, last) for consecutive slices of `count` parts, each of `part_items` items, so that a long job can
/// be cancelled between them.
template <class Queue>
void in_slices(Context& context, const serrate_program& program, std::int64_t count, int part_items,
               const Queue& queue) {
  const std::int64_t work = std::int64_t{part_items} * (program.instruction_count + kWorkPerItem);
  const std::int64_t step = kMostQueuedWork / work;
  for (std::int64_t first = 0; first < count; first += step) {
    const std::int64_t parts = std::min(step, count - first);
    context.make_room(parts * work);
    queue(first, first + parts);
  }
}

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
  return (sinks.shared_slots * 4 + kSlotUnit - 1) / kSlotUnit * kSlotUnit;
}

/// Queues a job other than a reduction.
void run(Context& context, Job job);

struct Reduction;
/// Queues the kernel that streams a program's result through a reduction's spans.
void stream_program(Context& context, const serrate_program& program, const Reduction& job);

/// map for a program of any size, one item and one instruction at a time. `values` name instructions.
void evaluate_slowly(Context& context, const serrate_program& program, const std::vector<std::int32_t>& values,
                     const std::vector<serrate_output>& outputs);

/// Replaces each of `count` integers by the sum of those up to it.
void accumulate(Context& context, std::int64_t* sums, std::int64_t count);

}  // namespace serrate::cuda
