// The steps that hand an accumulator to a sink, for map, compact, scan and histogram.
#pragma once

#include <serrate/sdk/histogram.hpp>

#include "interpreter/machine.cuh"
#include "runtime/sinks.cuh"

namespace serrate::cuda {
namespace sinks {

template <int Log2Bytes>
using Unsigned =
    std::conditional_t<Log2Bytes == 0, std::uint8_t,
                       std::conditional_t<Log2Bytes == 1, std::uint16_t,
                                          std::conditional_t<Log2Bytes == 2, std::uint32_t, std::uint64_t>>>;

using WholeTile = TileRows<kThreadItems, std::int64_t>;

/// The accumulator that items of T pass through.
template <class T>
SERRATE_DEVICE Rows<T, kThreadItems> rows_of(const Machine& machine) {
  return make_rows<kThreadItems>([&](int j) { return machine.get<T>(j); });
}

template <Goal Purpose, class Stored>
SERRATE_DEVICE void store(const Machine& machine, const Operands& step, const Sinks& sinks) {
  Sink<Purpose> sink{{sinks, machine.tile}};
  const auto items = make_rows<kThreadItems>([&](int j) { return static_cast<Stored>(machine.get<Word<Stored>>(j)); });
  sink.targets(WholeTile{machine.tile, 0}).store(step.immediate, items);
}

template <Goal Purpose, class... Arguments>
SERRATE_DEVICE void give(const Machine& machine, const Sinks& sinks, const Arguments&... arguments) {
  Sink<Purpose> sink{{sinks, machine.tile}};
  sink.take(WholeTile{machine.tile, 0}, arguments...);
  sink.finish();
}

SERRATE_DEVICE void bin(Machine& machine, const Operands& step, const Sinks& sinks) {
  sdk::UniformBins bins = sinks.bins;
  // The same count, but one on which the compiler does no arithmetic before every dispatch.
  bins.count = static_cast<std::int64_t>(step.immediate);
  machine.transform_in_turns<double>([&](double x, int /*place*/) { return bins.slot(x); });
}

inline __device__ __noinline__ void add_weight(std::int64_t* output, bool is_shared, std::uint64_t slot,
                                               double weight) {
  weigh_slot(output, is_shared, slot, weight);
}

SERRATE_DEVICE void weigh(Machine& machine, const Operands& step, const Sinks& sinks) {
  std::uint64_t* slots = machine.slot<std::uint64_t>(sdk::bit_cast<GeneralOperation>(step.immediate).a);
  warp_claim_slot();
  const Sink<Goal::kCount> counter{{sinks, machine.tile}};
  SERRATE_EACH_ITEM(j) {
    const bool counts = machine.get<Flag>(j) && machine.tile.has(j) && counter.has_slot(machine.wide[j]);
    slots[j * kWarpSize] = counts ? machine.wide[j] : UINT64_MAX;
  }
#pragma unroll 1
  for (int place = 0; place < kTile; place += kWarpSize) {
    if (slots[place] == UINT64_MAX) continue;
    add_weight(sinks.counts, sinks.shared_slots != 0, slots[place], machine.slot<double>(step.b)[place]);
  }
  machine.forget();
}

}  // namespace sinks

struct SinkSteps {
  template <Handler Name>
  static SERRATE_DEVICE void run(Machine& machine, const Operands& step, const Bytecode& code) {
    using namespace sinks;
    if constexpr (Name <= kStore8) {
      store<Goal::kStore, Unsigned<Name - kStore1>>(machine, step, code.sinks);
    } else if constexpr (Name <= kStoreKept8) {
      store<Goal::kStoreKept, Unsigned<Name - kStoreKept1>>(machine, step, code.sinks);
    } else if constexpr (Name == kMark) {
      give<Goal::kMark>(machine, code.sinks, rows_of<Flag>(machine));
    } else if constexpr (Name == kAddUp) {
      give<Goal::kAddUp>(machine, code.sinks, rows_of<std::int64_t>(machine));
    } else if constexpr (Name == kPrefix) {
      give<Goal::kPrefix>(machine, code.sinks, rows_of<std::int64_t>(machine), step.immediate);
    } else if constexpr (Name == kBin) {
      bin(machine, step, code.sinks);
    } else if constexpr (Name == kCount) {
      give<Goal::kCount>(machine, code.sinks, rows_of<std::int64_t>(machine), rows_of<Flag>(machine));
    } else {
      weigh(machine, step, code.sinks);
    }
  }
};

}  // namespace serrate::cuda
