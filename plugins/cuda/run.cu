// The kernel that runs a program over evenly divided items.
#include <algorithm>

#include "interpreter.cuh"
#include "program.hpp"
#include "sinks.cuh"

namespace serrate::cuda {
namespace {

__global__ void __launch_bounds__(kBlockThreads, kInterpreterBlocks)
    run_spans(const Spans spans, const __grid_constant__ Bytecode code) {
  auto* counts = reinterpret_cast<std::uint32_t*>(shared_memory);
  const int shared_slots = code.sinks.shared_slots;
  if (shared_slots != 0) {
    for (int slot = threadIdx.x; slot < shared_slots; slot += blockDim.x) counts[slot] = 0;
    __syncthreads();
  }
  const int slots = slots_start(code.sinks) + warp_in_block() * code.slot_bytes;
  spans.for_each_tile([&](const Tile& tile, std::int64_t& cursor)
                          SERRATE_INLINE { warp_interpret<SinkSteps>(code, slots, tile, cursor); });
  if (shared_slots != 0) {
    __syncthreads();
    for (int slot = threadIdx.x; slot < shared_slots; slot += blockDim.x) {
      if (counts[slot] != 0) atomic_add(code.sinks.counts + slot, counts[slot]);
    }
  }
}

}  // namespace

void run(Context& context, const serrate_program& program, const Sinks& sinks,
         const std::function<void(Graph&)>& consume) {
  if (program.length == 0) return;
  const Executable executable(context, program, sinks, consume);
  const Spans spans(context, program.length, executable.code().uses_lists ? kListSpanTiles : kFlatSpanTiles);
  const int warps = executable.block_warps();
  std::int64_t blocks = spans.blocks(warps);
  if (sinks.shared_slots != 0) {
    // Few blocks, but enough that none overflows its 32-bit counts.
    const std::int64_t few = std::int64_t{kHistogramBlocksPerProcessor} * context.processors() * kBlockWarps / warps;
    blocks = std::min(blocks, std::max(few, divide_up(program.length, INT32_MAX)));
  }
  launch(context, run_spans, {blocks, warps * kWarpSize, executable.shared_bytes()}, spans, executable.code());
}

}  // namespace serrate::cuda
