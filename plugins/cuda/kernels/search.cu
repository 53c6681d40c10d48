// The two kernels that follow positions: search and scatter.
#include <algorithm>

#include "kernels/kernels.hpp"
#include "runtime/tiles.cuh"

namespace serrate::cuda {
namespace {

__global__ void __launch_bounds__(kBlockThreads) search_tiles(const Spans spans, const serrate_search_args args) {
  __shared__ __align__(16) int marks[kBlockWarps][kTile];
  spans.for_each_tile([&](const Tile& tile, std::int64_t& cursor) SERRATE_INLINE {
    std::int64_t lists[kThreadItems] = {};
    if (args.needle_lists.offsets != nullptr) {
      warp_locate(args.needle_lists, tile, cursor, marks[warp_in_block()], lists);
    }
    SERRATE_EACH_ITEM(j) {
      if (!tile.has(j)) continue;
      const std::int64_t index = tile.begin + Tile::place(j);
      const std::int64_t start = sdk::list_start(args.sorted_lists, lists[j]);
      const std::int64_t stop = sdk::list_stop(args.sorted_lists, lists[j], args.sorted_length);
      args.output[index] = sdk::bisect(args.sorted + start, stop - start, args.needles[index], args.right != 0);
    }
  });
}

// Enough independent loads for a thread to hide their latency.
constexpr int kThreadValues = 4;

__global__ void scatter_values(const serrate_scatter_args args) {
  const std::int64_t first = std::int64_t{blockIdx.x} * kBlockThreads * kThreadValues + threadIdx.x;
  std::int64_t positions[kThreadValues];
  std::int64_t values[kThreadValues];
#pragma unroll
  for (int k = 0; k < kThreadValues; ++k) {
    const std::int64_t index = first + k * kBlockThreads;
    positions[k] = index < args.length ? args.positions[index] : -1;
    values[k] = index < args.length ? args.values[index] : 0;
  }
#pragma unroll
  for (int k = 0; k < kThreadValues; ++k) {
    if (positions[k] >= 0 && positions[k] < args.output_length) args.output[positions[k]] = values[k];
  }
}

}  // namespace

void search(Context& context, const serrate_search_args& args) {
  const Spans spans(context.processors(), args.needle_length, kListSpanTiles);
  launch(context, search_tiles, {spans.blocks(kBlockWarps), kBlockThreads}, spans, args);
}

void scatter(Context& context, const serrate_scatter_args& args) {
  launch(context, scatter_values, {divide_up(args.length, kBlockThreads * kThreadValues), kBlockThreads}, args);
}

cudaError_t try_loading_code() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, scatter_values);
}

int oldest_architecture() { return std::min({__CUDA_ARCH_LIST__}) / 10; }

}  // namespace serrate::cuda
