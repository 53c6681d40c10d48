// The reduction of an array that needs no program, through windows several times as long as a tile.
#pragma once

#include "runtime/reduce_stream.cuh"

namespace serrate::cuda {

/// Copies items into `buffer`, which has 16 bytes to spare, and returns where they are: placed so that all but the
/// ends move 16 aligned bytes at a time.
template <class T>
SERRATE_DEVICE const T* warp_stage(const T* from, int count, uint4* buffer) {
  constexpr int kVector = sizeof(uint4) / sizeof(T);
  const auto skew = static_cast<int>(reinterpret_cast<std::uintptr_t>(from) / sizeof(T) % kVector);
  T* to = reinterpret_cast<T*>(buffer) + skew;
  const int head = smaller((kVector - skew) % kVector, count);
  const int vectors = (count - head) / kVector;
  const int tail = head + vectors * kVector + lane_id();
  auto* to_vector = reinterpret_cast<uint4*>(to + head) + lane_id();
  const auto* from_vector = reinterpret_cast<const uint4*>(from + head) + lane_id();
#pragma unroll
  for (int k = 0; k < static_cast<int>(kWindowBytes / sizeof(uint4)); k += kWarpSize) {
    if (k < vectors - lane_id()) start_copy(to_vector + k, from_vector + k);
  }
  if (lane_id() < head) start_copy(to + lane_id(), from + lane_id());
  if (tail < count) start_copy(to + tail, from + tail);
  warp_finish_copies();
  return to;
}

template <class Reducer, int LaneList = kLaneList<Reducer>>
__global__ void __launch_bounds__(kBlockThreads, kPlainReduceBlocks)
    stream_array(const Reduction job, const typename Reducer::Value* items) {
  using T = typename Reducer::Value;
  __shared__ uint4 buffers[kBlockWarps][kWindowBytes / sizeof(uint4) + 1];
  const std::int64_t span = warp_in_grid();
  if (span >= job.span_count) return;
  uint4* buffer = buffers[warp_in_block()];
  ReduceStream stream(job, span);
  do {
    const int count = smaller<int>(stream.items_left(), kWindowBytes / sizeof(T));
    stream.prefetch_offsets(job);
    stream.advance<Reducer, LaneList>(job, {warp_stage(items + stream.item(), count, buffer), count});
  } while (stream.items_left() > 0);
}

}  // namespace serrate::cuda
