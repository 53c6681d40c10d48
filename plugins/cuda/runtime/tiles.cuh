// Dividing items evenly among warps, and finding the lists that they belong to.
#pragma once

#include <serrate/plugin.h>

#include <serrate/sdk/search.hpp>
#include <serrate/sdk/types.hpp>

#include "runtime/warp.cuh"

/// Runs a statement for each j of a lane's items, unrolled so that arrays stay in registers.
#define SERRATE_EACH_ITEM(j) _Pragma("unroll") for (int j = 0; j < kThreadItems; ++j)

namespace serrate::cuda {

inline constexpr std::int64_t kUnknownList = -1;

/// Up to kTile consecutive items.
struct Tile {
  std::int64_t begin;
  int count;

  /// The place in the tile of this lane's j-th item.
  static SERRATE_DEVICE int place(int j) { return j * kWarpSize + lane_id(); }
  SERRATE_DEVICE bool has(int j) const { return j * kWarpSize < count - lane_id(); }
  /// Only where tiles begin at multiples of kTile.
  SERRATE_DEVICE std::int64_t number() const { return static_cast<std::int64_t>(sdk::to_word(begin) / kTile); }
};

/// Leaves the tiles' sums one place on, after a zero.
SERRATE_DEVICE void write_tile_sum(const Tile& tile, std::int64_t* tile_sums, std::int64_t sum) {
  if (tile.begin == 0) tile_sums[0] = 0;
  tile_sums[tile.number() + 1] = sum;
}

/// A span is the consecutive tiles that one warp takes in order.
struct Spans {
  Spans(int processors, std::int64_t items, int most_tiles) : length(items) {
    const std::int64_t tiles = length / (std::int64_t{kTile} * kSpansPerProcessor * processors);
    size = kTile * static_cast<int>(tiles < 1 ? 1 : tiles > most_tiles ? most_tiles : tiles);
  }

  std::int64_t blocks(int warps) const { return (length - first + size * warps - 1) / (size * warps); }

  /// Calls body(tile, cursor) for this warp's tiles. The cursor is for warp_locate.
  template <class Body>
  SERRATE_DEVICE void for_each_tile(const Body& body) const {
    std::int64_t cursor = kUnknownList;
    int left = size;
    for (std::int64_t begin = first + warp_in_grid() * size; begin < length;) {
      body(Tile{begin, clamp_to(length - begin, kTile)}, cursor);
      begin += kTile;
      left -= kTile;
      if (left == 0) {
        begin += (warps_in_grid() - 1) * size;
        left = size;
        cursor = kUnknownList;
      }
    }
  }

  std::int64_t first = 0;  ///< The items before it are left out. A multiple of kTile.
  std::int64_t length;
  int size;
};

namespace detail {

SERRATE_DEVICE std::int64_t warp_find_list(const serrate_lists& lists, std::int64_t from, std::int64_t index) {
  return warp_partition_point(from, lists.count, [&](std::int64_t list) { return lists.offsets[list + 1] <= index; });
}

// Writes each list's distance from `first` at its first item in the tile. False if there are too many to read.
SERRATE_DEVICE bool warp_mark_starts(const serrate_lists& lists, const Tile& tile, std::int64_t first, int* marks) {
  constexpr int kRows = 2;
  const std::int64_t* offsets = lists.offsets + first;
  const int last = clamp_to(lists.count - first, kMostListsToRead);
  for (int base = 0; base < kMostListsToRead; base += kRows * kWarpSize) {
    int from[kRows];
    int to[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      from[row] = clamp_to(__ldg(offsets + smaller(base + Tile::place(row), last)) - tile.begin, tile.count);
      to[row] = clamp_to(__ldg(offsets + smaller(base + Tile::place(row) + 1, last)) - tile.begin, tile.count);
    }
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (from[row] < to[row]) marks[from[row]] = base + Tile::place(row);
    }
    if (__any_sync(kWholeWarp, to[kRows - 1] == tile.count)) return true;
  }
  return false;
}

// Replaces each mark by the largest so far.
SERRATE_DEVICE void warp_spread_marks(int4* mine) {
  int4 low = mine[0];
  int4 high = mine[1];
  int* const marks[] = {&low.x, &low.y, &low.z, &low.w, &high.x, &high.y, &high.z, &high.w};
  int running = 0;
  SERRATE_EACH_ITEM(j) running = *marks[j] = max(running, *marks[j]);
  // Marks only grow, so the nearest lane below that has one has the largest.
  const unsigned below = __ballot_sync(kWholeWarp, running != 0) & ((1U << lane_id()) - 1);
  const int nearest = __shfl_sync(kWholeWarp, running, 31 - __clz(below));
  const int before = below != 0 ? nearest : 0;
  SERRATE_EACH_ITEM(j) * marks[j] = max(before, *marks[j]);
  mine[0] = low;
  mine[1] = high;
}

}  // namespace detail

/// Finds the list of each item of a tile that is not empty; places beyond its count get its last item's. `cursor` is
/// kUnknownList or any list up to the first item's, and becomes the last item's. `marks` is kTile words of shared
/// memory, aligned to 16 bytes. The offsets are not null.
template <class Integer>
SERRATE_DEVICE void warp_locate(const serrate_lists& lists, const Tile& tile, std::int64_t& cursor, int* marks,
                                Integer (&found)[kThreadItems]) {
  static_assert(kThreadItems == 8);
  if (cursor == kUnknownList) cursor = detail::warp_find_list(lists, 0, tile.begin);
  int4* mine = reinterpret_cast<int4*>(marks) + 2 * lane_id();
  __syncwarp();
  mine[0] = mine[1] = int4{};
  __syncwarp();
  if (detail::warp_mark_starts(lists, tile, cursor, marks)) {
    __syncwarp();
    detail::warp_spread_marks(mine);
    __syncwarp();
    SERRATE_EACH_ITEM(j) found[j] = cursor + marks[Tile::place(j)];
    cursor += __shfl_sync(kWholeWarp, marks[Tile::place(kThreadItems - 1)], kWarpSize - 1);
  } else {
    const std::int64_t last = detail::warp_find_list(lists, cursor, tile.begin + tile.count - 1);
    SERRATE_EACH_ITEM(j) {
      found[j] = cursor + sdk::bisect(lists.offsets + cursor + 1, last - cursor, tile.begin + Tile::place(j), true);
    }
    cursor = last;
  }
  __syncwarp();
}

}  // namespace serrate::cuda
