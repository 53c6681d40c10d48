// How a warp reduces its share of the lists.
//
// Items and lists together are divided evenly into spans, which begin at a list or at one of its chunks. A warp moves
// a window of shared memory over its span, and looks at 32 lists at a time: each lane folds a short list, and the warp
// folds the chunks of the longer ones. A list of several chunks leaves their totals for a later kernel.
#pragma once

#include <serrate/sdk/search.hpp>

#include "runtime/reducers.cuh"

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
  serrate_lists lists;  // The offsets are not null.
  std::int64_t length;
  std::int64_t span_count;
  const Boundary* boundaries;  // One more than the spans.
  LongLists long_lists;
  Answers answers;
  int reducer;
  int type;
};

/// Consecutive items in shared memory, with the reducer's neutral() in place of those that are absent.
template <class T>
struct Window {
  const T* items;
  int count;
  /// Each lane's word of flags, or null if all items are present.
  const std::uint32_t* flags = nullptr;
  bool any_present = true;

  /// Gives the reducer every Stride-th item from `from` to `to`, whose rank is `shift` more than its place.
  template <int Stride, class Reducer>
  SERRATE_DEVICE void feed(Reducer& reducer, int from, int to, int shift) const {
    constexpr int kTogether = 4;
    if (!any_present) return;
#pragma unroll 1
    for (int place = from; place < to; place += kTogether * Stride) {
      T some[kTogether];
#pragma unroll
      for (int k = 0; k < kTogether; ++k) {
        some[k] = k * Stride < to - place ? items[place + k * Stride] : Reducer::neutral();
      }
#pragma unroll
      for (int k = 0; k < kTogether; ++k) reducer.take(some[k], place + k * Stride + shift);
    }
    if (!reducer.may_have_missed()) return;
#pragma unroll 1
    for (int place = from; place < to; place += Stride) {
      if (is_present(place)) reducer.take_exactly(items[place], place + shift);
    }
  }

  SERRATE_DEVICE bool is_present(unsigned place) const {
    return flags == nullptr || (flags[place % kWarpSize] >> place / kWarpSize & 1) != 0;
  }
};

/// The longest list that one lane reduces.
template <class Reducer>
inline constexpr int kLaneList = Reducer::kOrdered ? sdk::kShortList : kLongestUnorderedLaneList;

/// A warp's progress through its span.
class ReduceStream {
 public:
  SERRATE_DEVICE ReduceStream(const Reduction& job, std::int64_t span)
      : list_(job.boundaries[span].list),
        item_(job.boundaries[span].item),
        lists_left_(static_cast<int>(job.boundaries[span + 1].list - list_)),
        items_left_(static_cast<int>(job.boundaries[span + 1].item - item_)),
        list_from_(item_ > __ldg(job.lists.offsets + list_) ? -kChunk : 0) {}

  SERRATE_DEVICE std::int64_t list() const { return list_; }
  SERRATE_DEVICE std::int64_t item() const { return item_; }
  SERRATE_DEVICE int items_left() const { return items_left_; }

  /// Starts fetching the offsets that the next windows will need.
  SERRATE_DEVICE void prefetch_offsets(const Reduction& job) const {
    const int ahead = lane_id() * kOffsetPrefetchStride;
    if (ahead < lists_left_) prefetch(job.lists.offsets + list_ + ahead);
  }

  /// Takes in the next items, and answers for the lists that they finish. The last window may be empty.
  template <class Reducer, int LaneList = kLaneList<Reducer>>
  SERRATE_DEVICE void advance(const Reduction& job, const Window<typename Reducer::Value>& window) {
    const int lane = lane_id();
    int finished = 0;
    do {
      finished = advance_lists<Reducer, LaneList>(job, window, lane);
      list_ += finished;
      lists_left_ -= finished;
    } while (finished == kWarpSize);
    item_ += window.count;
    items_left_ -= window.count;
    list_from_ -= window.count;
    __syncwarp();
  }

 private:
  // Places are 32-bit, and count from the window's start. So that they stay small, a list that began before the span
  // seems to begin one chunk before it, and none seems to end beyond kFar. Neither changes how a list is cut up.
  static constexpr int kFar = 1 << 14;
  static_assert(kFar > kWindowBytes + kChunk);

  template <class Reducer, int LaneList>
  SERRATE_DEVICE int advance_lists(const Reduction& job, const Window<typename Reducer::Value>& window, int lane) {
    // Lanes past the span's lists see empty ones.
    const std::int64_t next = smaller(list_ + smaller(lane, lists_left_) + 1, job.lists.count);
    const int stop = static_cast<int>(smaller<std::uint64_t>(__ldg(job.lists.offsets + next) - item_, kFar));
    const int previous_stop = __shfl_up_sync(kWholeWarp, stop, 1);
    const int start = lane == 0 ? list_from_ : previous_stop;
    const int from = larger(start, 0);
    const int to = smaller(stop, window.count);
    const bool is_short = stop - start <= LaneList;

    Reducer reducer = start < 0 ? Reducer::resume(carry_) : Reducer{};
    window.template feed<1>(reducer, from, is_short ? to : from, -start);
    for (unsigned owners = __ballot_sync(kWholeWarp, !is_short && from < to); owners != 0; owners &= owners - 1) {
      const int owner = __ffs(static_cast<int>(owners)) - 1;
      const Reducer total = fold_chunks<Reducer>(job, window, lane, owner, __shfl_sync(kWholeWarp, start, owner),
                                                 __shfl_sync(kWholeWarp, stop, owner));
      if (lane == owner) reducer = total;
    }
    const bool ends = lane < lists_left_ && stop <= window.count;
    if (ends && stop - start <= kChunk) Reducer::answer(job.answers, list_ + lane, reducer.total(0));

    const int finished = __popc(__ballot_sync(kWholeWarp, ends));
    if (finished != 0) list_from_ = __shfl_sync(kWholeWarp, stop, finished - 1);
    if (finished < kWarpSize && __shfl_sync(kWholeWarp, is_short, finished)) {
      carry_ = reducer.from_lane(finished).suspend();
    }
    return finished;
  }

  // Folds what the window holds of the list of lane `owner`. Returns its total, if it is one chunk and ends here.
  template <class Reducer>
  SERRATE_DEVICE Reducer fold_chunks(const Reduction& job, const Window<typename Reducer::Value>& window, int lane,
                                     int owner, int start, int stop) {
    const int to = smaller(stop, window.count);
    int chunk = start >= 0 ? start : -(-start & (kChunk - 1));
    Reducer lanes;
    do {
      const int chunk_stop = smaller(stop, chunk + kChunk);
      lanes = chunk < 0 ? Reducer::resume(carry_) : Reducer{};
      const int first = chunk < 0 ? (chunk + lane) & (kWarpSize - 1) : chunk + lane;
      window.template feed<kWarpSize>(lanes, first, smaller(chunk_stop, to), -chunk);
      if (chunk_stop > to) {
        carry_ = lanes.suspend();
        break;
      }
      lanes = lanes.warp_total();
      if (stop - start > kChunk && lane == 0) leave_total(job, list_ + owner, item_ + chunk, lanes);
      chunk += kChunk;
    } while (chunk < to);
    return lanes;
  }

  template <class Reducer>
  static SERRATE_DEVICE void leave_total(const Reduction& job, std::int64_t list, std::int64_t item,
                                         const Reducer& chunk) {
    const std::int64_t start = __ldg(job.lists.offsets + list);
    auto* totals = job.long_lists.totals_of<typename Reducer::Total>(start);
    totals[static_cast<std::uint64_t>(item - start) / kChunk] = chunk.total(item - start);
    if (item == start) job.long_lists.add(list, __ldg(job.lists.offsets + list + 1) - start);
  }

  std::int64_t list_;  // The first that is not finished.
  std::int64_t item_;  // The window's first.
  int lists_left_;     // That end in this span.
  int items_left_;
  int list_from_;  // The place at which list_ starts.
  Carry carry_;    // Of the list that the last window cut: its total if it is short, else each lane's.
};

}  // namespace serrate::cuda
