// Sorts the lists of up to kLongestCountedList items: each item counts those of its list that go before it.
#pragma once

#include "kernels/sort_job.cuh"
#include "runtime/tiles.cuh"

namespace serrate::cuda {

/// How many of keys[from] to keys[to - 1] go before keys[place].
template <class Key>
SERRATE_DEVICE int count_before(const Key* keys, int from, int to, int place) {
  const Key mine = keys[place];
  int before = 0;
#pragma unroll 2
  for (int other = from; other < to; ++other) {
    if constexpr (sizeof(Key) == 4) {
      before += (std::uint64_t{keys[other]} << 32 | static_cast<std::uint32_t>(other)) <
                (std::uint64_t{mine} << 32 | static_cast<std::uint32_t>(place));
    } else {
      before += (keys[other] < mine) | ((keys[other] == mine) & (other < place));
    }
  }
  return before;
}

template <class Key>
__global__ void __launch_bounds__(kBlockThreads, kCountingSortBlocks)
    sort_by_counting(const Spans spans, const SortJob<Key> job) {
  constexpr int kMargin = kLongestCountedList;
  __shared__ __align__(16) int all_marks[kBlockWarps][kTile];
  __shared__ Key all_keys[kBlockWarps][kMargin + kTile + kMargin];
  int* marks = all_marks[warp_in_block()];
  Key* keys = all_keys[warp_in_block()];
  const auto output = SortedItems<Key>::output_of(job);

  spans.for_each_tile([&](const Tile& tile, std::int64_t& cursor) SERRATE_INLINE {
    const Key* values = job.values + tile.begin;
    Key mine[kThreadItems];
    SERRATE_EACH_ITEM(j) mine[j] = tile.has(j) ? __ldg(values + Tile::place(j)) : 0;
    std::int64_t lists[kThreadItems] = {};
    if (job.lists.offsets != nullptr) warp_locate(job.lists, tile, cursor, marks, lists);

    // Each item's list as places in `keys`, or as nothing if it is long.
    int from[kThreadItems];
    int to[kThreadItems];
    SERRATE_EACH_ITEM(j) {
      const std::int64_t start = job.start_of(lists[j]);
      const std::int64_t length = job.stop_of(lists[j]) - start;
      const bool is_short = length <= kLongestCountedList;
      from[j] = is_short ? kMargin + static_cast<int>(start - tile.begin) : kMargin;
      to[j] = is_short ? from[j] + static_cast<int>(length) : kMargin;
      keys[kMargin + Tile::place(j)] = job.key(mine[j]);
    }
    const int first = __shfl_sync(kWholeWarp, from[0], 0) - kMargin;
    const int last = __shfl_sync(kWholeWarp, to[kThreadItems - 1], kWarpSize - 1) - kMargin;
#pragma unroll 1
    for (int k = lane_id(); k < larger(-first, last - kTile); k += kWarpSize) {
      const Key left = k < -first ? __ldg(values - 1 - k) : 0;
      const Key right = k < last - kTile ? __ldg(values + kTile + k) : 0;
      keys[kMargin - 1 - k] = job.key(left);
      keys[kMargin + kTile + k] = job.key(right);
    }
    __syncwarp();

    SERRATE_EACH_ITEM(j) {
      if (!tile.has(j) || from[j] == to[j]) continue;
      const int place = kMargin + Tile::place(j);
      const std::int64_t sorted = tile.begin + (from[j] - kMargin + count_before(keys, from[j], to[j], place));
      if (job.positions) {
        output.ranks[sorted] = place - from[j];
      } else {
        output.values[sorted] = mine[j];
      }
    }
    __syncwarp();
  });
}

}  // namespace serrate::cuda
