// Runs a compiled program into a sink.
#pragma once

#include "compiled/instructions.cuh"
#include "runtime/sinks.cuh"

namespace serrate::cuda::compiled {

template <int Dtype, int N>
SERRATE_DEVICE void store(const Targets<N, uint32_t>& targets, uint64_t address, const Rows<Value<Dtype>, N>& values) {
  targets.store(address, make_rows<N>([&](int row) { return sdk::shorten<Dtype, Stored<Dtype>>(values.at[row]); }));
}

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
