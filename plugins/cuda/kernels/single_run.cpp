// The two kernels that are a single run of a program: map and histogram.
#include "kernels/kernels.hpp"
#include "kernels/run.hpp"
#include "runtime/transfer.hpp"
#include "runtime/tuning.hpp"

namespace serrate::cuda {

void map(Context& context, const serrate_map_args& args) {
  const serrate_program& program = *args.program;
  const serrate_input* input = plain_input(program);
  if (input != nullptr && input->dtype == args.outputs[0].dtype && program.length != 0) {
    return copy_within(context, args.outputs[0].data, input->data, program.length * sdk::item_size(input->dtype));
  }
  run(context, {.program = &program, .goal = Goal::kStore, .outputs = args.outputs});
}

void histogram(Context& context, const serrate_histogram_args& args) {
  const bool weighted = args.program->result_count == 2;
  const std::int64_t slots = args.bins + 2;
  context.zero(args.output, slots * (weighted ? SERRATE_WEIGHT_LIMBS : 1) * sizeof(std::int64_t));
  const int slot_words = weighted ? SharedLimbs::kWords : 1;
  const Sinks sinks{.bins = sdk::UniformBins(args.bins, args.low, args.high),
                    .shared_slots = slots * slot_words <= kMostSharedWords ? static_cast<int>(slots) : 0,
                    .slot_words = slot_words,
                    .counts = args.output};
  run(context, {args.program, weighted ? Goal::kWeigh : Goal::kCount, sinks});
}

}  // namespace serrate::cuda
