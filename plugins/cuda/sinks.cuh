// The steps that consume a program's values for map, compact, scan and histogram.
#pragma once

#include <serrate/sdk/histogram.hpp>

#include "block_counts.cuh"
#include "machine.cuh"

namespace serrate::cuda {
namespace sinks {

template <int Log2Bytes>
using Unsigned =
    std::conditional_t<Log2Bytes == 0, std::uint8_t,
                       std::conditional_t<Log2Bytes == 1, std::uint16_t,
                                          std::conditional_t<Log2Bytes == 2, std::uint32_t, std::uint64_t>>>;

/// Tells the compiler that an address from the bytecode is in global memory.
template <class T>
SERRATE_DEVICE T* global_array(const Operands& step) {
  return static_cast<T*>(__cvta_global_to_generic(step.immediate));
}

template <class Stored>
SERRATE_DEVICE void store(Machine& machine, const Operands& step) {
  Stored* to = global_array<Stored>(step) + machine.tile.begin + lane_id();
  SERRATE_EACH_ITEM(j) {
    if (machine.tile.has(j)) to[j * kWarpSize] = static_cast<Stored>(machine.get<Word<Stored>>(j));
  }
}

template <class Stored>
SERRATE_DEVICE void store_kept(Machine& machine, const Operands& step, const Sinks& sinks) {
  const std::int64_t tile = machine.tile.number();
  const auto* halves = reinterpret_cast<const uint4*>(sinks.masks + tile * kThreadItems);
  const uint4 low = __ldg(halves);
  const uint4 high = __ldg(halves + 1);
  const std::uint32_t masks[kThreadItems] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  Stored* to = global_array<Stored>(step) + __ldg(sinks.tile_sums + tile);
  const std::uint32_t mine = 1U << lane_id();
  int kept = 0;
  SERRATE_EACH_ITEM(j) {
    const int place = kept + __popc(masks[j] & (mine - 1));
    if ((masks[j] & mine) != 0) to[place] = static_cast<Stored>(machine.get<Word<Stored>>(j));
    kept += __popc(masks[j]);
  }
}

SERRATE_DEVICE void mark(const Machine& machine, const Sinks& sinks) {
  std::uint32_t masks[kThreadItems];
  int kept = 0;
  SERRATE_EACH_ITEM(j) {
    masks[j] = __ballot_sync(kWholeWarp, machine.get<Flag>(j) && machine.tile.has(j));
    kept += __popc(masks[j]);
  }
  if (lane_id() == 0) {
    auto* halves = reinterpret_cast<uint4*>(sinks.masks + machine.tile.number() * kThreadItems);
    halves[0] = {masks[0], masks[1], masks[2], masks[3]};
    halves[1] = {masks[4], masks[5], masks[6], masks[7]};
    write_tile_sum(machine.tile, sinks.tile_sums, kept);
  }
}

SERRATE_DEVICE void add_up(const Machine& machine, const Sinks& sinks) {
  std::uint64_t sum = 0;
  SERRATE_EACH_ITEM(j) sum += machine.tile.has(j) ? machine.wide[j] : 0;
  sum = warp_prefix_sum(sum);
  if (lane_id() == kWarpSize - 1) write_tile_sum(machine.tile, sinks.tile_sums, static_cast<std::int64_t>(sum));
}

SERRATE_DEVICE void prefix(Machine& machine, const Operands& step, const Sinks& sinks) {
  std::uint64_t* to = global_array<std::uint64_t>(step) + machine.tile.begin + lane_id();
  std::uint64_t carry = machine.tile.begin == 0 ? 0 : __ldg(sinks.tile_sums + machine.tile.number());
  if (step.detail != 0 && machine.tile.begin + lane_id() == 0) to[-1] = 0;
  SERRATE_EACH_ITEM(j) {
    const std::uint64_t sum = carry + warp_prefix_sum(machine.wide[j]);
    if (machine.tile.has(j)) to[j * kWarpSize] = sum;
    carry = __shfl_sync(kWholeWarp, sum, kWarpSize - 1);
  }
}

SERRATE_DEVICE void bin(Machine& machine, const Operands& step, const Sinks& sinks) {
  sdk::UniformBins bins = sinks.bins;
  // The same count, but one on which the compiler does no arithmetic before every dispatch.
  bins.count = static_cast<std::int64_t>(step.immediate);
  machine.transform_in_turns<double>([&](double x, int /*place*/) { return bins.slot(x); });
}

SERRATE_DEVICE bool is_counted(const Machine& machine, const Sinks& sinks, int j) {
  return machine.get<Flag>(j) && machine.tile.has(j) &&
         machine.wide[j] < static_cast<std::uint64_t>(sinks.bins.count + 2);
}

SERRATE_DEVICE void count(const Machine& machine, const Sinks& sinks) {
  if (sinks.shared_slots != 0) {
    SERRATE_EACH_ITEM(j) {
      if (is_counted(machine, sinks, j)) count_slot<true>(sinks, machine.wide[j]);
    }
  } else {
    SERRATE_EACH_ITEM(j) {
      if (is_counted(machine, sinks, j)) count_slot<false>(sinks, machine.wide[j]);
    }
  }
}

inline __device__ __noinline__ void add_weight(std::int64_t* limbs, double weight) {
  sdk::add_weight(weight, [limbs](int limb, std::int64_t amount) { atomic_add(limbs + limb, amount); });
}

SERRATE_DEVICE void weigh(Machine& machine, const Operands& step, const Sinks& sinks) {
  std::uint64_t* slots = machine.slot<std::uint64_t>(sdk::bit_cast<GeneralOperation>(step.immediate).a);
  warp_claim_slot();
  SERRATE_EACH_ITEM(j) slots[j * kWarpSize] = is_counted(machine, sinks, j) ? machine.wide[j] : UINT64_MAX;
#pragma unroll 1
  for (int place = 0; place < kTile; place += kWarpSize) {
    if (slots[place] == UINT64_MAX) continue;
    add_weight(sinks.counts + slots[place] * SERRATE_WEIGHT_LIMBS, machine.slot<double>(step.b)[place]);
  }
  machine.forget();
}

}  // namespace sinks

struct SinkSteps {
  template <Handler Name>
  static SERRATE_DEVICE void run(Machine& machine, const Operands& step, const Bytecode& code) {
    if constexpr (Name <= kStore8) {
      sinks::store<sinks::Unsigned<Name - kStore1>>(machine, step);
    } else if constexpr (Name <= kStoreKept8) {
      sinks::store_kept<sinks::Unsigned<Name - kStoreKept1>>(machine, step, code.sinks);
    } else if constexpr (Name == kMark) {
      sinks::mark(machine, code.sinks);
    } else if constexpr (Name == kAddUp) {
      sinks::add_up(machine, code.sinks);
    } else if constexpr (Name == kPrefix) {
      sinks::prefix(machine, step, code.sinks);
    } else if constexpr (Name == kBin) {
      sinks::bin(machine, step, code.sinks);
    } else if constexpr (Name == kCount) {
      sinks::count(machine, code.sinks);
    } else {
      sinks::weigh(machine, step, code.sinks);
    }
  }
};

}  // namespace serrate::cuda
