// How a warp reduces its share of the lists.
//
// Items and lists together are divided evenly into spans, which begin at a list or at one of its chunks. A warp moves
// a window of shared memory over its span, and looks at 32 lists at a time: each lane folds a short list, and the warp
// folds the chunks of the longer ones. A list of several chunks leaves their totals for a later kernel.
#pragma once

#include <serrate/sdk/search.hpp>

#include "context.hpp"
#include "reducers.cuh"

namespace serrate::cuda {

inline constexpr int kChunk = static_cast<int>(sdk::kFoldChunk);

/// Where a span begins.
struct alignas(16) Boundary {
  std::int64_t list;
  std::int64_t item;
};

/// The lists of several chunks, in no order. A warp combines those at the front and a block those at the back.
struct LongLists {
  /// The totals that a warp combines in one go.
  static constexpr int kWarpTotals = 8 * kWarpSize;

  std::int64_t* counts;  // At the front and at the back.
  std::int64_t* lists;
  std::int64_t capacity;
  void* totals;

  SERRATE_DEVICE void add(std::int64_t list, std::int64_t length) const {
    if (length <= kWarpTotals * kChunk) {
      lists[atomic_add(counts, 1)] = list;
    } else {
      lists[capacity - 1 - atomic_add(counts + 1, 1)] = list;
    }
  }

  /// A list of n > 1 chunks covers over n - 1 chunks' worth of items, so at twice that rate no two lists overlap.
  template <class Total>
  SERRATE_DEVICE Total* totals_of(std::int64_t start) const {
    return static_cast<Total*>(totals) + 2 * (static_cast<std::uint64_t>(start) / kChunk);
  }
};

struct Reduction {
  serrate_lists lists;
  std::int64_t length;
  std::int64_t span_count;
  const Boundary* boundaries;  // One more than the spans.
  LongLists long_lists;
  Answers answers;
  int reducer;
  int type;

  /// Also for a list past the last, which is empty.
  SERRATE_DEVICE std::int64_t start_of(std::int64_t list) const {
    return list >= lists.count ? length : lists.offsets == nullptr ? 0 : __ldg(lists.offsets + list);
  }
};

/// The items of a window, and their lanes' words of flags, which are null if all are present.
template <class T>
struct Window {
  const T* items;
  const std::uint32_t* flags;
  int count;

  /// Gives the reducer every Stride-th item from `from` to `to`, whose rank is `shift` more than its place.
  template <int Stride, class Reducer>
  SERRATE_DEVICE void feed(Reducer& reducer, int from, int to, int shift) const {
    constexpr int kTogether = 4;
    if (flags != nullptr) {
#pragma unroll 2
      for (unsigned place = from; static_cast<int>(place) < to; place += Stride) {
        const T item = items[place];
        if ((flags[place % kWarpSize] >> place / kWarpSize & 1) != 0) reducer.take(item, place + shift);
      }
      return;
    }
#pragma unroll 1
    for (int place = from; place < to; place += kTogether * Stride) {
      T some[kTogether] = {};
#pragma unroll
      for (int k = 0; k < kTogether; ++k) {
        if (k * Stride < to - place) some[k] = items[place + k * Stride];
      }
#pragma unroll
      for (int k = 0; k < kTogether; ++k) {
        if (k * Stride < to - place) reducer.take(some[k], place + k * Stride + shift);
      }
    }
  }
};

/// A warp's progress through its span.
class ReduceStream {
 public:
  SERRATE_DEVICE ReduceStream(const Reduction& job, std::int64_t span)
      : list_(job.boundaries[span].list),
        item_(job.boundaries[span].item),
        lists_left_(static_cast<int>(job.boundaries[span + 1].list - list_)),
        items_left_(static_cast<int>(job.boundaries[span + 1].item - item_)) {}

  SERRATE_DEVICE std::int64_t list() const { return list_; }
  SERRATE_DEVICE std::int64_t item() const { return item_; }
  SERRATE_DEVICE int items_left() const { return items_left_; }

  /// Starts fetching the offsets that the next windows will need.
  SERRATE_DEVICE void prefetch_offsets(const Reduction& job) const {
    constexpr int kLineOffsets = 16;
    const int ahead = lane_id() * kLineOffsets;
    if (job.lists.offsets != nullptr && ahead < lists_left_) prefetch(job.lists.offsets + list_ + ahead);
  }

  /// Takes in the next items, and answers for the lists that they finish. The last window may be empty.
  template <class Reducer, int ShortList = sdk::kShortList>
  SERRATE_DEVICE void advance(const Reduction& job, const Window<typename Reducer::Value>& window) {
    int finished = 0;
    do {
      finished = advance_lists<Reducer, ShortList>(job, window);
      list_ += finished;
      lists_left_ -= finished;
    } while (finished == kWarpSize);
    item_ += window.count;
    items_left_ -= window.count;
    __syncwarp();
  }

 private:
  // One list's part of a window.
  struct Part {
    std::int64_t start;
    std::int64_t length;
    int from;
    int to;
    bool ends;
  };

  template <class Reducer, int ShortList>
  SERRATE_DEVICE int advance_lists(const Reduction& job, const Window<typename Reducer::Value>& window) {
    const std::int64_t list = list_ + lane_id();
    const std::int64_t start = job.start_of(list);
    const std::int64_t stop = job.start_of(list + 1);
    const Part part{start, stop - start, clamp_to(start - item_, window.count), clamp_to(stop - item_, window.count),
                    lane_id() < lists_left_ && stop - item_ <= window.count};
    const bool is_short = part.length <= ShortList;

    Reducer reducer;
    if (is_short) {
      if (start < item_) reducer = Reducer::resume(carry_);
      window.template feed<1>(reducer, part.from, part.to, static_cast<int>(item_ - start));
    }
    for (unsigned owners = __ballot_sync(kWholeWarp, !is_short && part.from < part.to); owners != 0;
         owners &= owners - 1) {
      fold_chunks(job, window, part, __ffs(static_cast<int>(owners)) - 1, reducer);
    }
    if (part.ends && part.length <= kChunk) Reducer::answer(job.answers, list, reducer.total(0));

    const int finished = __popc(__ballot_sync(kWholeWarp, part.ends));
    if (finished < kWarpSize && __shfl_sync(kWholeWarp, is_short, finished)) {
      carry_ = reducer.from_lane(finished).suspend();
    }
    return finished;
  }

  // Folds the part of lane `owner`, which gets the total of the last chunk to be finished.
  template <class Reducer>
  SERRATE_DEVICE void fold_chunks(const Reduction& job, const Window<typename Reducer::Value>& window, const Part& part,
                                  int owner, Reducer& owned) {
    const int my_phase = static_cast<int>(item_ + part.from - part.start) & (kChunk - 1);
    const int packed = __shfl_sync(kWholeWarp, part.to << 16 | my_phase << 1 | (part.ends ? 1 : 0), owner);
    int from = __shfl_sync(kWholeWarp, part.from, owner);
    int phase = (packed & 0xffff) >> 1;  // The items of the chunk that are behind us.
    const int to = packed >> 16;
    do {
      const int chunk_start = from - phase;
      const int stop = smaller(to, chunk_start + kChunk);
      Reducer lanes = phase == 0 ? Reducer{} : Reducer::resume(carry_);
      window.template feed<kWarpSize>(lanes, from + ((lane_id() - phase) & (kWarpSize - 1)), stop, -chunk_start);
      if (stop < chunk_start + kChunk && (packed & 1) == 0) {
        carry_ = lanes.suspend();
        return;
      }
      const Reducer total = lanes.warp_total();
      if (lane_id() == owner) {
        owned = total;
        if (part.length > kChunk) leave_total(job, part, item_ + chunk_start - part.start, total);
      }
      from = stop;
      phase = 0;
    } while (from < to);
  }

  template <class Reducer>
  SERRATE_DEVICE void leave_total(const Reduction& job, const Part& part, std::int64_t rank, const Reducer& chunk) {
    auto* totals = job.long_lists.totals_of<typename Reducer::Total>(part.start);
    totals[static_cast<std::uint64_t>(rank) / kChunk] = chunk.total(rank);
    if (rank == 0) job.long_lists.add(list_ + lane_id(), part.length);
  }

  std::int64_t list_;  // The first that is not finished.
  std::int64_t item_;
  int lists_left_;  // That end in this span.
  int items_left_;
  Carry carry_;  // Of the list that the last window cut: its total if it is short, else each lane's.
};

/// Queues the kernel that streams a program's result through the spans.
void stream_program(Context& context, const serrate_program& program, const Reduction& job);

}  // namespace serrate::cuda
