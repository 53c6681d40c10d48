// What becomes of a program's values: a sink for each goal of job.hpp, apart from kWeigh and kReduce.
//
// A sink lives for one tile. It takes that tile's rows in order, and then finish() is called. The interpreter gives it
// all the rows at once, and a long compiled program a few at a time.
#pragma once

#include "runtime/block_counts.cuh"
#include "runtime/rows.cuh"

namespace serrate::cuda {

/// Where a lane's items go in the outputs: those that are `wanted`, to `first` plus their offset.
template <int N, class Index>
struct Targets {
  Index first;
  Rows<int, N> offsets;
  Rows<bool, N> wanted;

  template <class Stored>
  SERRATE_DEVICE void store(std::uint64_t address, const Rows<Stored, N>& items) const {
    Stored* to = static_cast<Stored*>(__cvta_global_to_generic(address)) + first;
    SERRATE_EACH_ROW(row) {
      if (wanted.at[row]) to[offsets.at[row]] = items.at[row];
    }
  }
};

template <Goal>
struct Sink;

struct SinkBase {
  const Sinks& sinks;
  const Tile& tile;

  SERRATE_DEVICE void finish() const {}
};

template <>
struct Sink<Goal::kStore> : SinkBase {
  template <int N, class Index>
  SERRATE_DEVICE Targets<N, Index> targets(const TileRows<N, Index>& items) const {
    return {items.first_index(), make_rows<N>([](int row) { return row * kWarpSize; }),
            make_rows<N>([&](int row) { return items.has(row); })};
  }
};

template <>
struct Sink<Goal::kMark> : SinkBase {
  std::uint32_t mine = 0;  // Lane j keeps the mask of row j.
  int kept = 0;

  template <int N, class Index>
  SERRATE_DEVICE void take(const TileRows<N, Index>& items, const Rows<sdk::Bool, N>& present) {
    const int my_row = lane_id() - items.first_row;
    SERRATE_EACH_ROW(row) {
      const std::uint32_t mask = __ballot_sync(kWholeWarp, present.at[row] != 0 && items.has(row));
      if (row == my_row) mine = mask;
      kept += __popc(mask);
    }
  }

  SERRATE_DEVICE void finish() const {
    if (lane_id() < kThreadItems) sinks.masks[tile.number() * kThreadItems + lane_id()] = mine;
    if (lane_id() == 0) write_tile_sum(tile, sinks.tile_sums, kept);
  }
};

template <>
struct Sink<Goal::kStoreKept> : SinkBase {
  std::uint32_t mine = __ldg(sinks.masks + tile.number() * kThreadItems + lane_id() % kThreadItems);
  std::int64_t kept_before = __ldg(sinks.tile_sums + tile.number());
  int kept = 0;

  template <int N, class Index>
  SERRATE_DEVICE Targets<N, Index> targets(const TileRows<N, Index>& items) {
    const std::uint32_t bit = 1U << lane_id();
    Targets<N, Index> result{static_cast<Index>(kept_before)};
    SERRATE_EACH_ROW(row) {
      const std::uint32_t mask = __shfl_sync(kWholeWarp, mine, items.first_row + row);
      result.offsets.at[row] = kept + __popc(mask & (bit - 1));
      result.wanted.at[row] = (mask & bit) != 0;
      kept += __popc(mask);
    }
    return result;
  }
};

template <>
struct Sink<Goal::kAddUp> : SinkBase {
  std::uint64_t sum = 0;

  template <int N, class Index>
  SERRATE_DEVICE void take(const TileRows<N, Index>& items, const Rows<std::int64_t, N>& values) {
    SERRATE_EACH_ROW(row) sum += items.has(row) ? values.at[row] : 0;
  }

  SERRATE_DEVICE void finish() const {
    const auto total = static_cast<std::int64_t>(warp_prefix_sum(sum));
    if (lane_id() == kWarpSize - 1) write_tile_sum(tile, sinks.tile_sums, total);
  }
};

template <>
struct Sink<Goal::kPrefix> : SinkBase {
  std::uint64_t carry = tile.begin == 0 ? 0 : __ldg(sinks.tile_sums + tile.number());

  template <int N, class Index>
  SERRATE_DEVICE void take(const TileRows<N, Index>& items, const Rows<std::int64_t, N>& values,
                           std::uint64_t address) {
    std::uint64_t* first = static_cast<std::uint64_t*>(__cvta_global_to_generic(address)) + items.first_index();
    if (sinks.leading_zero && items.first_index() == 0) first[-1] = 0;
    SERRATE_EACH_ROW(row) {
      const std::uint64_t sum = carry + warp_prefix_sum(values.at[row]);
      if (items.has(row)) first[row * kWarpSize] = sum;
      carry = __shfl_sync(kWholeWarp, sum, kWarpSize - 1);
    }
  }
};

/// For use within block_count().
template <>
struct Sink<Goal::kCount> : SinkBase {
  SERRATE_DEVICE bool has_slot(std::uint64_t slot) const {
    return slot < static_cast<std::uint64_t>(sinks.bins.count + 2);
  }

  /// The values are floats to bin, or the slots themselves.
  template <class T, int N, class Index>
  SERRATE_DEVICE void take(const TileRows<N, Index>& items, const Rows<T, N>& values,
                           const Rows<sdk::Bool, N>& present) const {
    SERRATE_EACH_ROW(row) {
      std::uint64_t slot = 0;
      if constexpr (std::is_floating_point_v<T>) {
        slot = sinks.bins.slot(values.at[row]);
      } else {
        slot = values.at[row];
      }
      if (present.at[row] == 0 || !items.has(row) || !has_slot(slot)) continue;
      sinks.shared_slots != 0 ? count_slot<true>(sinks, slot) : count_slot<false>(sinks, slot);
    }
  }
};

}  // namespace serrate::cuda
