// The reduction of a compiled program's result, through windows of a few tiles.
#pragma once

#include "compiled/instructions.cuh"
#include "runtime/reduce_stream.cuh"

namespace serrate::cuda::compiled {

/// Fills a Window.
template <class Reducer>
struct Holder {
  using T = typename Reducer::Value;

  T* window;
  int rows_before = 0;
  uint32_t flags = 0;

  template <class Given, int N>
  SERRATE_DEVICE void take(const Items<N>& items, const Rows<Given, N>& values, const Rows<sdk::Bool, N>& present) {
    SERRATE_EACH_ROW(row) {
      const bool counts = present.at[row] != 0;
      window[rows_before * kWarpSize + items.place(row)] = counts ? static_cast<T>(values.at[row]) : Reducer::neutral();
      flags |= (counts ? 1U : 0U) << (rows_before + items.first_row + row);
    }
  }
};

/// The body of a compiled kernel.
template <class Program, int Kind, int Type, bool HasAbsent>
SERRATE_DEVICE void reduce(const Reduction& job, const serrate_lists& lists, const uint64_t* words) {
  using Reducer = ReducerOf<Kind, Value<Type>>;
  using T = typename Reducer::Value;
  __shared__ T windows[kBlockWarps][kCompiledWindow];
  __shared__ uint32_t flags[kBlockWarps][kWarpSize];
  const int64_t span = warp_in_grid();
  if (span >= job.span_count) return;
  const int warp = warp_in_block();
  ReduceStream stream(job, span);
  int64_t cursor = lists.offsets == job.lists.offsets ? stream.list() : kUnknownList;
  do {
    const int count = smaller(stream.items_left(), kCompiledWindow);
    stream.prefetch_offsets(job);
    Holder<Reducer> holder{windows[warp]};
#pragma unroll 1
    for (int done = 0; done < count; done += kTile, holder.rows_before += kThreadItems) {
      warp_evaluate<Program>(lists, words, {stream.item() + done, smaller(count - done, kTile)}, cursor, holder);
    }
    if (HasAbsent) flags[warp][lane_id()] = holder.flags;
    __syncwarp();
    stream.advance<Reducer>(job, {windows[warp], count, HasAbsent ? flags[warp] : nullptr,
                                  !HasAbsent || __any_sync(kWholeWarp, holder.flags != 0)});
  } while (stream.items_left() > 0);
}

}  // namespace serrate::cuda::compiled
