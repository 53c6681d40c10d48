// Runs a program over evenly divided items: compiled if it has been, else by the interpreter.
#include <algorithm>

#include "interpreter.cuh"
#include "program.hpp"
#include "sinks.cuh"

namespace serrate::cuda {
namespace {

__global__ void __launch_bounds__(kBlockThreads, kInterpreterBlocks)
    run_spans(const Spans spans, const __grid_constant__ Bytecode code) {
  block_count(code.sinks, [&]() SERRATE_INLINE {
    const int slots = slots_start(code.sinks) + warp_in_block() * code.slot_bytes;
    spans.for_each_tile([&](const Tile& tile, std::int64_t& cursor)
                            SERRATE_INLINE { warp_interpret<SinkSteps>(code, slots, tile, cursor); });
  });
}

struct Division {
  Spans spans;
  std::int64_t blocks;

  Division(const Context& context, const Job& job, bool uses_lists, int warps)
      : spans(context.processors(), job.program->length, uses_lists ? kListSpanTiles : kFlatSpanTiles),
        blocks(spans.blocks(warps)) {
    if (job.sinks.shared_slots == 0) return;
    // Few blocks, but enough that none overflows its 32-bit counts.
    const std::int64_t few = std::int64_t{kHistogramBlocksPerProcessor} * context.processors() * kBlockWarps / warps;
    blocks = std::min(blocks, std::max(few, divide_up(spans.length, INT32_MAX)));
  }
};

}  // namespace

void run(Context& context, Job job) {
  if (job.program->length == 0) return;
  if (auto kernel = context.find_compiled(job)) {
    Division division(context, job, kernel->source.uses_lists, kBlockWarps);
    serrate_lists lists = job.program->lists;
    void* arguments[] = {&division.spans, &job.sinks, &lists, kernel->source.words.data()};
    return context.launch(kernel->function, division.blocks, kBlockThreads, slots_start(job.sinks), arguments);
  }
  const Executable executable(context, job, [&](Graph& graph) { graph.reach(job); });
  const int warps = executable.block_warps();
  const Division division(context, job, executable.code().uses_lists, warps);
  launch(context, run_spans, {division.blocks, warps * kWarpSize, executable.shared_bytes()}, division.spans,
         executable.code());
}

}  // namespace serrate::cuda
