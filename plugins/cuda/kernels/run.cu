// Runs a program over evenly divided items: compiled if it has been, else by the interpreter.
#include <algorithm>

#include "compiled/cache.hpp"
#include "interpreter/executable.hpp"
#include "interpreter/interpreter.cuh"
#include "interpreter/sink_steps.cuh"
#include "kernels/run.hpp"
#include "runtime/slices.hpp"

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

// Calls queue(spans, blocks) for each slice of the items.
template <class Queue>
void divide(Context& context, const Job& job, bool uses_lists, int warps, const Queue& queue) {
  const std::int64_t length = job.program->length;
  Spans spans(context.processors(), length, uses_lists ? kListSpanTiles : kFlatSpanTiles);
  // Blocks that count in shared memory are few. No slice has enough items to overflow their 32-bit counts.
  static_assert(kMostQueuedWork / (kWorkPerItem + 1) <= INT32_MAX);
  const std::int64_t few = kHistogramWaves * context.resident_blocks(warps * kWarpSize);
  in_slices(context, *job.program, divide_up(length, kTile), kTile, [&](std::int64_t first, std::int64_t last) {
    spans.first = first * kTile;
    spans.length = std::min(last * kTile, length);
    queue(spans, job.sinks.shared_slots == 0 ? spans.blocks(warps) : std::min(spans.blocks(warps), few));
  });
}

}  // namespace

void run(Context& context, Job job) {
  if (job.program->length == 0) return;
  if (auto kernel = compiled::find_kernel(context, job)) {
    serrate_lists lists = job.program->lists;
    return divide(context, job, kernel->source.uses_lists, kBlockWarps, [&](Spans spans, std::int64_t blocks) {
      void* arguments[] = {&spans, &job.sinks, &lists, kernel->source.words.data()};
      context.launch(kernel->function, blocks, kBlockThreads, slots_start(job.sinks), arguments);
    });
  }
  const Executable executable(context, job, [&](Graph& graph) { graph.reach(job); });
  const int warps = executable.block_warps();
  divide(context, job, executable.code().uses_lists, warps, [&](const Spans& spans, std::int64_t blocks) {
    launch(context, run_spans, {blocks, warps * kWarpSize, executable.shared_bytes()}, spans, executable.code());
  });
}

}  // namespace serrate::cuda
