// Evaluates a program whose live values do not fit the interpreter's tiles, with one item to a thread.
#include <algorithm>
#include <serrate/sdk/evaluate.hpp>
#include <serrate/sdk/plan.hpp>
#include <serrate/sdk/search.hpp>

#include "interpreter/executable.hpp"
#include "runtime/slices.hpp"
#include "runtime/transfer.hpp"
#include "runtime/warp.cuh"

namespace serrate::cuda {
namespace {

struct Evaluation {
  serrate_instruction instructions[SERRATE_MAX_INSTRUCTIONS];
  std::uint8_t slots[SERRATE_MAX_INSTRUCTIONS];
  serrate_input inputs[SERRATE_MAX_INPUTS];
  serrate_output outputs[SERRATE_MAX_RESULTS + 1];
  std::int32_t values[SERRATE_MAX_RESULTS + 1];
  int instruction_count;
  int output_count;
  serrate_lists lists;
};

__global__ void evaluate_items(const Evaluation* job, std::int64_t first, std::int64_t last) {
  const auto word = [&](int value) -> std::uint64_t& {
    return reinterpret_cast<std::uint64_t*>(shared_memory)[job->slots[value] * kWarpSize + lane_id()];
  };
  for (std::int64_t index = first + thread_in_grid(); index < last; index += std::int64_t{gridDim.x} * kWarpSize) {
    const std::int64_t list = sdk::list_of(job->lists, index);
    const sdk::Item item{index, list, index - sdk::list_start(job->lists, list)};
    for (int k = 0; k < job->instruction_count; ++k) {
      const serrate_instruction step = job->instructions[k];
      word(k) = sdk::evaluate(step, job->inputs, item, word(step.a), word(step.b), word(step.c));
    }
    for (int r = 0; r < job->output_count; ++r) {
      sdk::store_word(job->outputs[r].data, job->outputs[r].dtype, index, word(job->values[r]));
    }
  }
}

}  // namespace

void evaluate_slowly(Context& context, const serrate_program& program, const std::vector<std::int32_t>& values,
                     const std::vector<serrate_output>& outputs) {
  const sdk::Plan plan(program);
  Evaluation job{.instruction_count = program.instruction_count,
                 .output_count = static_cast<int>(outputs.size()),
                 .lists = plan.uses_lists ? program.lists : serrate_lists{nullptr, 1}};
  std::copy_n(program.instructions, program.instruction_count, job.instructions);
  std::copy_n(plan.slot, program.instruction_count, job.slots);
  std::copy_n(program.inputs, program.input_count, job.inputs);
  std::ranges::copy(outputs, job.outputs);
  std::ranges::copy(values, job.values);
  const Scratch<Evaluation> uploaded(context, 1);
  upload(context, uploaded.get(), &job, sizeof job);
  const std::int64_t blocks =
      std::min<std::int64_t>(divide_up(program.length, kWarpSize), kSpansPerProcessor * context.processors());
  const Grid grid{blocks, kWarpSize, plan.slot_count * kWarpSize * sizeof(std::uint64_t)};
  in_slices(context, program, program.length, 1, [&](std::int64_t first, std::int64_t last) {
    launch(context, evaluate_items, grid, uploaded.get(), first, last);
  });
}

}  // namespace serrate::cuda
