// What the kernels that take a program share.
#pragma once

#include <serrate/plugin.h>

#include "runtime/context.hpp"
#include "runtime/job.hpp"

namespace serrate::cuda {

inline int result_type(const serrate_program& program) { return program.instructions[program.results[0]].type; }

/// The array that the program's one result merely loads, with every item present; otherwise null.
inline const serrate_input* plain_input(const serrate_program& program) {
  if (program.result_count != 1 || program.present != SERRATE_NO_VALUE) return nullptr;
  const serrate_instruction& step = program.instructions[program.results[0]];
  if (step.op != SERRATE_OP_LOAD) return nullptr;
  const serrate_input& input = program.inputs[step.immediate];
  return input.dtype == step.type && input.dtype != SERRATE_BOOL ? &input : nullptr;
}

/// Queues a job other than a reduction.
void run(Context& context, Job job);

struct Reduction;
/// Queues the kernel that streams a program's result through a reduction's spans.
void stream_program(Context& context, const serrate_program& program, const Reduction& job);

/// Replaces each of `count` integers by the sum of those up to it.
void accumulate(Context& context, std::int64_t* sums, std::int64_t count);

}  // namespace serrate::cuda
