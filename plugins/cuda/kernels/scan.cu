// Prefix sums. Integers over one list are fused with their program. Floats, and several lists, are computed first and
// then summed in place, level by level, in the order of serrate/sdk/fold.hpp.
#include <cub/device/device_scan.cuh>
#include <serrate/sdk/fold.hpp>
#include <serrate/sdk/search.hpp>

#include "kernels/kernels.hpp"
#include "kernels/run.hpp"
#include "runtime/warp.cuh"

namespace serrate::cuda {
namespace {

constexpr std::int64_t kBlock = sdk::kScanBlock;

// Where a list lies at one level: its items at level 0, and the totals of each level's blocks at the next.
struct Extent {
  std::int64_t start;
  std::int64_t length;

  // A list of n > 1 blocks covers over n - 1 blocks' worth of places, so at twice that rate no two lists overlap.
  SERRATE_FN Extent totals() const {
    return {2 * (start / kBlock), length > kBlock ? (length + kBlock - 1) / kBlock : 0};
  }
};

struct Level {
  serrate_lists lists;
  std::int64_t item_count;
  int depth;
  // Aligned runs of kBlock places. In each begins at most one block that is not the first of its list.
  std::int64_t windows;

  SERRATE_DEVICE Extent extent(std::int64_t list) const {
    const std::int64_t start = sdk::list_start(lists, list);
    Extent found{start, sdk::list_stop(lists, list, item_count) - start};
    for (int k = 0; k < depth; ++k) found = found.totals();
    return found;
  }

  // The number in its list of that block, or 0 if there is none. Its list also holds the window's first place.
  SERRATE_DEVICE std::int64_t later_block(std::int64_t window, Extent& list) const {
    std::int64_t low = 0;
    for (std::int64_t high = lists.count - 1; low < high;) {
      const std::int64_t middle = high - (high - low) / 2;
      if (extent(middle).start <= window * kBlock) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    list = extent(low);
    const std::int64_t block = (window * kBlock - list.start + kBlock - 1) / kBlock;
    return block * kBlock < list.length ? block : 0;
  }
};

// Returns the total.
template <class T>
SERRATE_DEVICE T sum_alone(T* items, int count) {
  T total = 0;
  // Reading ahead of the writes lets the loads overlap.
  constexpr int kTogether = 8;
  for (int first = 0; first < count; first += kTogether) {
    T some[kTogether];
#pragma unroll
    for (int k = 0; k < kTogether; ++k) some[k] = first + k < count ? items[first + k] : 0;
#pragma unroll
    for (int k = 0; k < kTogether; ++k) {
      if (first + k < count) items[first + k] = total = sdk::apply<sdk::op::Add>(total, some[k]);
    }
  }
  return total;
}

// The same where the lanes' blocks lie far apart. The warp moves a piece of each through shared memory.
template <class T>
SERRATE_DEVICE T warp_sum_staged(T* items, std::int64_t start, int count) {
  constexpr int kPiece = kScanPieceBytes / sizeof(T);
  __shared__ T staged[kBlockWarps][kWarpSize][kPiece + 1];
  auto& pieces = staged[warp_in_block()];
  T total = 0;
  for (int first = 0; __any_sync(kWholeWarp, first < count); first += kPiece) {
    const auto for_each_item = [&](const auto& move) SERRATE_INLINE {
      const int k = lane_id() % kPiece;
#pragma unroll 8
      for (int turn = 0; turn < kPiece; ++turn) {
        const int owner = turn * (kWarpSize / kPiece) + lane_id() / kPiece;
        T* item = items + __shfl_sync(kWholeWarp, start, owner) + first + k;
        if (first + k < __shfl_sync(kWholeWarp, count, owner)) move(&pieces[owner][k], item);
      }
    };
    for_each_item([](T* copy, const T* item) { start_copy(copy, item); });
    warp_finish_copies();
    T* mine = pieces[lane_id()];
#pragma unroll
    for (int k = 0; k < kPiece; ++k) {
      if (first + k < count) mine[k] = total = sdk::apply<sdk::op::Add>(total, mine[k]);
    }
    __syncwarp();
    for_each_item([](const T* copy, T* item) { *item = *copy; });
    __syncwarp();
  }
  return total;
}

// A thread for each list's first block, and then one for each window.
template <class T>
__global__ void sum_blocks(const Level level, T* items, T* totals) {
  const std::int64_t thread = thread_in_grid();
  Extent list{};
  std::int64_t block = 0;
  if (thread < level.lists.count) {
    list = level.extent(thread);
  } else if (thread < level.lists.count + level.windows) {
    block = level.later_block(thread - level.lists.count, list);
    if (block == 0) list = {};
  }
  const std::int64_t start = list.start + block * kBlock;
  const int count = clamp_to(list.length - block * kBlock, kBlock);
  const T total = __any_sync(kWholeWarp, count > kLongestUnstagedBlock) ? warp_sum_staged(items, start, count)
                                                                        : sum_alone(items + start, count);
  if (list.length > kBlock) totals[list.totals().start + block] = total;
}

// Each lane finds one window's block, and the warp then goes through those blocks together.
template <class T>
__global__ void add_carries(const Level level, T* items, const T* totals) {
  Extent list{};
  const std::int64_t block = thread_in_grid() < level.windows ? level.later_block(thread_in_grid(), list) : 0;
  const T my_carry = block == 0 ? 0 : totals[list.totals().start + block - 1];
  const int my_count = clamp_to(list.length - block * kBlock, kBlock);
  for (unsigned owners = __ballot_sync(kWholeWarp, block != 0); owners != 0; owners &= owners - 1) {
    const int owner = __ffs(static_cast<int>(owners)) - 1;
    const T carry = __shfl_sync(kWholeWarp, my_carry, owner);
    const int count = __shfl_sync(kWholeWarp, my_count, owner);
    T* first = items + __shfl_sync(kWholeWarp, list.start + block * kBlock, owner);
#pragma unroll
    for (int k = lane_id(); k < kBlock; k += kWarpSize) {
      if (k < count) first[k] = sdk::apply<sdk::op::Add>(carry, first[k]);
    }
  }
}

// `places` is the size of this level's array, and `longest` bounds its lists.
template <class T>
void sum_in_place(Context& context, Level level, T* items, std::int64_t places, std::int64_t longest) {
  level.windows = longest > kBlock ? divide_up(places, kBlock) : 0;
  const Scratch<T> totals(context, 2 * level.windows);
  launch(context, sum_blocks<T>, {divide_up(level.lists.count + level.windows, kBlockThreads), kBlockThreads}, level,
         items, totals.get());
  if (level.windows == 0) return;
  sum_in_place(context, {level.lists, level.item_count, level.depth + 1}, totals.get(), 2 * level.windows,
               divide_up(longest, kBlock));
  launch(context, add_carries<T>, {divide_up(level.windows, kBlockThreads), kBlockThreads}, level, items, totals.get());
}

// Two runs of the program, for the tiles' sums and then for the items'.
void scan_integers(Context& context, const serrate_scan_args& args) {
  const serrate_program& program = *args.program;
  const bool leading_zero = args.leading_zero != 0;
  const std::int64_t tiles = divide_up(program.length, kTile);
  const Scratch<std::int64_t> tile_sums(context, tiles > 1 ? tiles + 1 : 0);
  const Sinks sinks{.tile_sums = tile_sums.get(), .leading_zero = leading_zero};
  if (tiles > 1) {
    run(context, {&program, Goal::kAddUp, sinks});
    accumulate(context, tile_sums.get() + 1, tiles);
  }
  const serrate_output output{static_cast<std::int64_t*>(args.output) + (leading_zero ? 1 : 0), SERRATE_INT64};
  run(context, {&program, Goal::kPrefix, sinks, &output});
}

}  // namespace

void accumulate(Context& context, std::int64_t* sums, std::int64_t count) {
  if (count <= 1) return;
  auto* wrapping = reinterpret_cast<std::uint64_t*>(sums);
  std::size_t bytes = 0;
  const auto scan_with = [&](void* scratch) {
    check(cub::DeviceScan::InclusiveSum(scratch, bytes, wrapping, wrapping, count, context.stream()), "scan");
  };
  scan_with(nullptr);
  scan_with(Scratch<char>(context, bytes).get());
}

void scan(Context& context, const serrate_scan_args& args) {
  const std::int64_t length = args.program->length;
  const int type = result_type(*args.program);
  if (length == 0) {
    if (args.leading_zero != 0) context.zero(args.output, sizeof(std::int64_t));
    return;
  }
  if (type == SERRATE_INT64 && args.lists.count == 1) return scan_integers(context, args);

  const serrate_output output{args.output, type};
  map(context, {sizeof(serrate_map_args), args.program, &output});
  const auto sum_as = [&]<class T>(T) {
    sum_in_place(context, {args.lists, length}, static_cast<T*>(args.output), length, length);
  };
  type == SERRATE_FLOAT32 ? sum_as(float{}) : type == SERRATE_FLOAT64 ? sum_as(double{}) : sum_as(std::uint64_t{});
}

}  // namespace serrate::cuda
