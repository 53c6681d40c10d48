// The running state of each reducer, in the orders of serrate/sdk/fold.hpp.
//
// A reducer takes items in order of rank, and neutral() in place of one that is absent. take() may ignore NaN and items
// equal to neutral(); if that mattered, may_have_missed() is true, and take_exactly() on the present ones repairs it.
// warp_total() combines the lanes of a chunk into every lane. A Total is what a chunk leaves for combine().
#pragma once

#include <serrate/plugin.h>

#include <serrate/sdk/fold.hpp>
#include <serrate/sdk/sort_key.hpp>

#include "runtime/warp.cuh"

namespace serrate::cuda {

static_assert(sdk::kFoldLanes == kWarpSize);

/// Any reducer's state, or one item.
struct Carry {
  std::uint64_t word = 0;
  int rank = 0;
};

/// Where each list's result goes.
struct Answers {
  void* data;
  bool ranks;
  std::uint8_t* found;
};

template <class Fold>
struct Folding {
  using Value = typename Fold::Value;
  using Total = Value;

  static constexpr bool kOrdered = sdk::kIsFloat<Value>;
  static SERRATE_FN Value neutral() { return Fold::identity(); }

  Value value = neutral();

  static SERRATE_DEVICE Folding resume(const Carry& carry) { return {sdk::from_word<Value>(carry.word)}; }
  SERRATE_DEVICE Carry suspend() const { return {sdk::to_word(value)}; }
  SERRATE_DEVICE void take(Value item, int /*rank*/) { value = Fold::combine(value, item); }
  SERRATE_DEVICE bool may_have_missed() const { return false; }
  SERRATE_DEVICE void take_exactly(Value item, int rank) { take(item, rank); }
  SERRATE_DEVICE Folding from_lane(int lane) const { return {__shfl_sync(kWholeWarp, value, lane)}; }

  // Exchanging gives every lane the bits that the rule gives lane 0, since each operation commutes.
  SERRATE_DEVICE Folding warp_total() const {
    Value total = value;
#pragma unroll
    for (int step = kWarpSize / 2; step > 0; step /= 2) {
      total = Fold::combine(total, __shfl_xor_sync(kWholeWarp, total, step));
    }
    return {total};
  }

  SERRATE_DEVICE Total total(std::int64_t /*first_rank*/) const { return value; }
  /// Stands in for a missing total. That changes no bit, because a sum that starts from +0 is never -0.
  static SERRATE_DEVICE Total nothing() { return Fold::identity(); }
  static SERRATE_DEVICE Total combine(Total a, Total b) { return Fold::combine(a, b); }
  static SERRATE_DEVICE Total from_above(Total total, int step) { return __shfl_down_sync(kWholeWarp, total, step); }

  static SERRATE_DEVICE void answer(const Answers& answers, std::int64_t list, Total total) {
    static_cast<Value*>(answers.data)[list] = sdk::settle(total);
  }
};

template <class T, bool Largest>
struct Choosing {
  using Value = T;
  using Total = sdk::Extreme<T, Largest>;

  static constexpr bool kOrdered = false;
  static SERRATE_FN T neutral() { return Total::far_end(); }

  T value = neutral();
  int rank = -1;  // Within the chunk.

  static SERRATE_DEVICE Choosing resume(const Carry& carry) { return {sdk::from_word<T>(carry.word), carry.rank}; }
  SERRATE_DEVICE Carry suspend() const { return {sdk::to_word(value), rank}; }

  SERRATE_DEVICE void take(T item, int item_rank) {
    if (Largest ? item > value : item < value) *this = {item, item_rank};
  }

  SERRATE_DEVICE bool may_have_missed() const { return !(Largest ? value > neutral() : value < neutral()); }

  SERRATE_DEVICE void take_exactly(T item, int item_rank) {
    if (rank < 0 || Total::beats(item, value)) *this = {item, item_rank};
  }

  SERRATE_DEVICE Choosing from_lane(int lane) const {
    return {__shfl_sync(kWholeWarp, value, lane), __shfl_sync(kWholeWarp, rank, lane)};
  }

  SERRATE_DEVICE Choosing warp_total() const {
    using Key = sdk::SortKey<T>;
    // Subtracting one moves NaN from first to last. A rank of -1 is the last too, as an unsigned number.
    const Key key = rank < 0 ? ~Key{0} : sdk::sort_key(value, Largest) - (sdk::kIsFloat<T> ? 1 : 0);
    const bool best = key == warp_min(key);
    const auto first = static_cast<int>(warp_min(static_cast<std::uint32_t>(best ? rank : -1)));
    return {__shfl_sync(kWholeWarp, value, first & (kWarpSize - 1)), first};
  }

  SERRATE_DEVICE Total total(std::int64_t first_rank) const { return {value, rank < 0 ? -1 : first_rank + rank}; }
  static SERRATE_DEVICE Total nothing() { return {}; }

  static SERRATE_DEVICE Total combine(Total a, const Total& b) {
    a.merge(b.value, b.rank);
    return a;
  }

  static SERRATE_DEVICE Total from_above(const Total& total, int step) {
    return {__shfl_down_sync(kWholeWarp, total.value, step), __shfl_down_sync(kWholeWarp, total.rank, step)};
  }

  static SERRATE_DEVICE void answer(const Answers& answers, std::int64_t list, const Total& total) {
    if (answers.ranks) {
      static_cast<std::int64_t*>(answers.data)[list] = total.rank;
    } else {
      static_cast<T*>(answers.data)[list] = total.value;
    }
    if (answers.found != nullptr) answers.found[list] = total.rank >= 0;
  }
};

/// The room that any reducer's Total takes.
inline constexpr std::size_t kTotalBytes = sizeof(sdk::Extreme<double, true>);

/// The state for any serrate_reducer but the complex product.
template <int Kind, class T>
using ReducerOf =
    std::conditional_t<Kind == SERRATE_REDUCE_SUM, Folding<sdk::Sum<sdk::Wrapping<T>>>,
                       std::conditional_t<Kind == SERRATE_REDUCE_PRODUCT, Folding<sdk::Product<sdk::Wrapping<T>>>,
                                          Choosing<T, Kind == SERRATE_REDUCE_MAX || Kind == SERRATE_REDUCE_ARGMAX>>>;

namespace detail {

#pragma nv_exec_check_disable
template <class T, class Body>
SERRATE_FN void with_reducer_of(int reducer, const Body& body) {
  if (reducer == SERRATE_REDUCE_SUM) return body(std::type_identity<ReducerOf<SERRATE_REDUCE_SUM, T>>{});
  if (reducer == SERRATE_REDUCE_PRODUCT) return body(std::type_identity<ReducerOf<SERRATE_REDUCE_PRODUCT, T>>{});
  if (reducer == SERRATE_REDUCE_MIN || reducer == SERRATE_REDUCE_ARGMIN) {
    return body(std::type_identity<ReducerOf<SERRATE_REDUCE_MIN, T>>{});
  }
  body(std::type_identity<ReducerOf<SERRATE_REDUCE_MAX, T>>{});
}

}  // namespace detail

/// Calls body(std::type_identity<Reducer>{}), for any serrate_reducer but the complex product.
template <class Body>
SERRATE_FN void with_reducer(int reducer, int type, const Body& body) {
  if (type == SERRATE_FLOAT32) return detail::with_reducer_of<float>(reducer, body);
  if (type == SERRATE_FLOAT64) return detail::with_reducer_of<double>(reducer, body);
  if (type == SERRATE_INT64) return detail::with_reducer_of<std::int64_t>(reducer, body);
  detail::with_reducer_of<std::uint64_t>(reducer, body);
}

}  // namespace serrate::cuda
