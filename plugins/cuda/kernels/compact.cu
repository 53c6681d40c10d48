// Compacts in two runs: `present` becomes a bit for each item and a count for each tile, and then the results go
// straight to their places. No warp waits for another, and the host learns the count while the second run goes on.
#include "kernels/kernels.hpp"
#include "kernels/run.hpp"
#include "runtime/transfer.hpp"
#include "runtime/warp.cuh"

namespace serrate::cuda {
namespace {

// Enough independent loads for a thread to hide their latency.
constexpr int kThreadOffsets = 4;

SERRATE_DEVICE std::int64_t kept_before(std::uint64_t item, const Sinks& sinks) {
  const std::uint64_t tile = item / kTile;
  const auto place = static_cast<int>(item % kTile);
  int kept = 0;
  // The end of a last full tile has a sum but no masks.
  if (place != 0) {
    const auto* halves = reinterpret_cast<const uint4*>(sinks.masks + tile * kThreadItems);
    const uint4 low = __ldg(halves);
    const uint4 high = __ldg(halves + 1);
    const std::uint32_t masks[kThreadItems] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int j = 0; j < kThreadItems; ++j) {
      // The shift stops at 32, and keeps that many low bits of the mask.
      kept += __popc(__funnelshift_rc(0, masks[j], max(place - j * kWarpSize, 0)));
    }
  }
  return __ldg(sinks.tile_sums + tile) + kept;
}

__global__ void move_offsets(const serrate_lists lists, const Sinks sinks, std::int64_t* new_offsets) {
  const std::int64_t first = std::int64_t{blockIdx.x} * kBlockThreads * kThreadOffsets + threadIdx.x;
  std::int64_t offsets[kThreadOffsets];
#pragma unroll
  for (int k = 0; k < kThreadOffsets; ++k) offsets[k] = lists.offsets[smaller(first + k * kBlockThreads, lists.count)];
#pragma unroll
  for (std::int64_t& offset : offsets) offset = kept_before(offset, sinks);
#pragma unroll
  for (int k = 0; k < kThreadOffsets; ++k) {
    if (first + k * kBlockThreads <= lists.count) new_offsets[first + k * kBlockThreads] = offsets[k];
  }
}

}  // namespace

void compact(Context& context, const serrate_compact_args& args) {
  const serrate_program& program = *args.program;
  if (program.length == 0) {
    if (args.new_offsets != nullptr) context.zero(args.new_offsets, (args.lists.count + 1) * sizeof(std::int64_t));
    *args.kept = 0;
    return;
  }
  const std::int64_t tiles = divide_up(program.length, kTile);
  const Scratch<std::int64_t> tile_sums(context, tiles + 1);
  const Scratch<std::uint32_t> masks(context, tiles * kThreadItems);
  const Sinks sinks{.tile_sums = tile_sums.get(), .masks = masks.get()};
  run(context, {&program, Goal::kMark, sinks});
  accumulate(context, tile_sums.get() + 1, tiles);
  const Readback kept(context, tile_sums.get() + tiles, sizeof(std::int64_t));
  if (args.new_offsets != nullptr) {
    launch(context, move_offsets, {divide_up(args.lists.count + 1, kBlockThreads * kThreadOffsets), kBlockThreads},
           args.lists, sinks, args.new_offsets);
  }
  if (program.result_count != 0) run(context, {&program, Goal::kStoreKept, sinks, args.outputs});
  kept.wait_into(args.kept);
}

}  // namespace serrate::cuda
