// The goals of job.hpp but the reduction, for compiled programs. A sink lives for one tile, and takes its rows in
// order.
#pragma once

#include "block_counts.cuh"
#include "compiled/rows.cuh"

namespace serrate::cuda::compiled {

/// Where a lane's items go in the outputs, or kNowhere.
template <int N>
using Targets = Rows<int64_t, N>;
inline constexpr int64_t kNowhere = -1;

template <int Dtype, int N>
SERRATE_DEVICE void store(const Targets<N>& targets, uint64_t address, const Rows<Value<Dtype>, N>& values) {
  auto* output = static_cast<Stored<Dtype>*>(__cvta_global_to_generic(address));
  SERRATE_EACH_ROW(row) {
    if (targets.at[row] != kNowhere) output[targets.at[row]] = sdk::shorten<Dtype, Stored<Dtype>>(values.at[row]);
  }
}

template <Goal>
struct Sink;

struct SinkBase {
  const Sinks& sinks;
  const Tile& tile;

  SERRATE_DEVICE void finish() const {}
};

template <>
struct Sink<Goal::kStore> : SinkBase {
  template <int N>
  SERRATE_DEVICE Targets<N> targets(const Items<N>& items) const {
    return make_rows<N>(
        [&](int row) { return items.has(row) ? int64_t{items.first_index()} + row * kWarpSize : kNowhere; });
  }
};

template <>
struct Sink<Goal::kMark> : SinkBase {
  uint32_t mine = 0;  // Lane j keeps the mask of row j.
  int kept = 0;

  template <int N>
  SERRATE_DEVICE void take(const Items<N>& items, const Rows<sdk::Bool, N>& present) {
    SERRATE_EACH_ROW(row) {
      const uint32_t mask = __ballot_sync(kWholeWarp, present.at[row] != 0 && items.has(row));
      if (lane_id() == items.first_row + row) mine = mask;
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
  uint32_t mine = __ldg(sinks.masks + tile.number() * kThreadItems + lane_id() % kThreadItems);
  uint32_t kept = static_cast<uint32_t>(__ldg(sinks.tile_sums + tile.number()));

  template <int N>
  SERRATE_DEVICE Targets<N> targets(const Items<N>& items) {
    const uint32_t bit = 1U << lane_id();
    return make_rows<N>([&](int row) {
      const uint32_t mask = __shfl_sync(kWholeWarp, mine, items.first_row + row);
      const uint32_t place = kept + __popc(mask & (bit - 1));
      kept += __popc(mask);
      return (mask & bit) != 0 ? int64_t{place} : kNowhere;
    });
  }
};

template <>
struct Sink<Goal::kAddUp> : SinkBase {
  uint64_t sum = 0;

  template <int N>
  SERRATE_DEVICE void take(const Items<N>& items, const Rows<int64_t, N>& values) {
    SERRATE_EACH_ROW(row) sum += items.has(row) ? values.at[row] : 0;
  }

  SERRATE_DEVICE void finish() const {
    const auto total = static_cast<int64_t>(warp_prefix_sum(sum));
    if (lane_id() == kWarpSize - 1) write_tile_sum(tile, sinks.tile_sums, total);
  }
};

template <>
struct Sink<Goal::kPrefix> : SinkBase {
  uint64_t carry = tile.begin == 0 ? 0 : __ldg(sinks.tile_sums + tile.number());

  template <int N>
  SERRATE_DEVICE void take(const Items<N>& items, const Rows<int64_t, N>& values, uint64_t address) {
    uint64_t* first = static_cast<uint64_t*>(__cvta_global_to_generic(address)) + items.first_index();
    if (sinks.leading_zero && items.first_index() == 0) first[-1] = 0;
    SERRATE_EACH_ROW(row) {
      const uint64_t sum = carry + warp_prefix_sum(values.at[row]);
      if (items.has(row)) first[row * kWarpSize] = sum;
      carry = __shfl_sync(kWholeWarp, sum, kWarpSize - 1);
    }
  }
};

template <>
struct Sink<Goal::kCount> : SinkBase {
  template <class T, int N>
  SERRATE_DEVICE void take(const Items<N>& items, const Rows<T, N>& values, const Rows<sdk::Bool, N>& present) const {
    SERRATE_EACH_ROW(row) {
      uint64_t slot = 0;
      if constexpr (sdk::kIsFloat<T>) {
        slot = sinks.bins.slot(values.at[row]);
      } else {
        slot = values.at[row];
      }
      if (present.at[row] == 0 || !items.has(row) || slot >= static_cast<uint64_t>(sinks.bins.count + 2)) continue;
      sinks.shared_slots != 0 ? count_slot<true>(sinks, slot) : count_slot<false>(sinks, slot);
    }
  }
};

/// The body of a compiled kernel.
template <class Program, Goal Purpose>
SERRATE_DEVICE void run(const Spans& spans, const Sinks& sinks, const serrate_lists& lists, const uint64_t* words) {
  const auto run_tiles = [&]() SERRATE_INLINE {
    spans.for_each_tile([&](const Tile& tile, int64_t& cursor) SERRATE_INLINE {
      Sink<Purpose> sink{{sinks, tile}};
      warp_evaluate<Program>(lists, words, tile, cursor, sink);
      sink.finish();
    });
  };
  if constexpr (Purpose == Goal::kCount) {
    block_count(sinks, run_tiles);
  } else {
    run_tiles();
  }
}

}  // namespace serrate::cuda::compiled
