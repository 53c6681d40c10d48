#include "reader.hpp"

#include <algorithm>
#include <serrate/sdk/plan.hpp>

namespace serrate::kokkos {

StagedProgram::StagedProgram(Context& context, const serrate_program& program, const serrate_output* outputs,
                             sdk::Bool* present_output)
    : copy_(context, kOnHost ? 0 : 1) {
  const sdk::Plan plan(program);
  Program& staged = on_host_;
  staged.length = program.length;
  staged.lists = program.lists;
  staged.uses_lists = plan.uses_lists;
  staged.instruction_count = program.instruction_count;
  staged.result_count = program.result_count;
  staged.present = program.present == SERRATE_NO_VALUE ? SERRATE_NO_VALUE : plan.slot[program.present];
  std::copy_n(program.inputs, program.input_count, staged.inputs);
  for (int k = 0; k < program.instruction_count; ++k) {
    serrate_instruction& step = staged.instructions[k] = program.instructions[k];
    for (std::uint8_t* operand : {&step.a, &step.b, &step.c}) *operand = plan.slot[*operand];
    staged.targets[k] = plan.slot[k];
  }
  for (int r = 0; r < program.result_count; ++r) {
    staged.results[r] = plan.slot[program.results[r]];
    if (outputs != nullptr) staged.outputs[r] = outputs[r];
  }
  if (present_output != nullptr) {
    staged.results[staged.result_count] = static_cast<std::uint8_t>(staged.present);
    staged.outputs[staged.result_count++] = {present_output, SERRATE_BOOL, 0};
  }
  if (!kOnHost) copy_bytes(copy_.data(), &staged, sizeof staged, SERRATE_COPY_FROM_HOST);
}

const BatchLoops& batch_loops() {
#if defined(SERRATE_KOKKOS_AVX2)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2::kBatchLoops;
#endif
  return generic::kBatchLoops;
}

}  // namespace serrate::kokkos
