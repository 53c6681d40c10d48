// Sorts short lists by counting, for each item, the items that go before it. No branch depends on a value.
#include <serrate/sdk/sort_key.hpp>

#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

// Lists up to this long all take the same instructions, so that their lengths are not mispredicted either.
constexpr int kFixedLength = 8;

// Ranks the vector of keys that starts at `first` among `count` keys. A comparison gives -1 where it holds.
template <class Key>
SERRATE_FN Vector<Key> rank_vector(const Key* keys, int first, int count) {
  const Vector<Key> own = load(keys + first);
  Vector<Key> ranks = splat<Key>(first);
  for (int other = 0; other < first; ++other) ranks += splat(keys[other]) > own;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes<Key>; ++lane) {
    const Vector<Key> other = splat(keys[first + lane]);
    ranks -= (other < own) | ((other == own) & (lane_numbers<Key>() > lane));
  }
  for (int other = first + kLanes<Key>; other < count; ++other) ranks -= splat(keys[other]) < own;
  return ranks;
}

// Sorts `padded` items, of which those from `length` on count as the largest and so stay where they are.
template <class Key, class Out, class Payload>
SERRATE_FN void sort_list(const Key* keys, int length, int padded, Out* out, const Payload& payload) {
  constexpr auto kLargest = static_cast<Key>(~std::make_unsigned_t<Key>{0} >> 1);
  Key own[kLongestRankSort + kFixedLength];
  Key ranks[kLongestRankSort + kFixedLength];
  for (int first = 0; first < padded; first += kLanes<Key>) {
    store(own + first, lane_numbers<Key>() < length - first ? load(keys + first) : splat(kLargest));
  }
  for (int first = 0; first < padded; first += kLanes<Key>) store(ranks + first, rank_vector(own, first, padded));
  for (int i = 0; i < padded; ++i) out[ranks[i]] = payload(i);
}

template <class T, bool Positions>
void sort_as(const serrate_sort_args& args, const int64_t* offsets, int64_t count) {
  using Key = Signed<T>;
  using Out = std::conditional_t<Positions, int64_t, T>;
  constexpr auto kSign = sdk::SortKey<T>{1} << (8 * sizeof(T) - 1);
  const int64_t begin = offsets[0];
  const int64_t total = offsets[count] - begin;
  if (total == 0) return;

  // Working on copies lets every list read and write past its end, over lists that are yet to come.
  Key keys[kLargestTile + kFixedLength];
  T values[kLargestTile + kFixedLength];
  Out sorted[kLargestTile + kFixedLength];
  const T* given = static_cast<const T*>(args.values.data) + begin;
  const bool descending = args.descending != 0;
  for (int64_t i = 0; i < total; ++i) {
    values[i] = given[i];
    keys[i] = static_cast<Key>(sdk::sort_key(given[i], descending) ^ kSign);
  }
  for (int64_t i = total; i < total + kFixedLength; ++i) values[i] = keys[i] = 0;

  for (int64_t list = 0; list < count; ++list) {
    const int64_t start = offsets[list] - begin;
    const auto length = static_cast<int>(offsets[list + 1] - offsets[list]);
    const auto payload = [&](int i) { return Positions ? static_cast<Out>(i) : static_cast<Out>(values[start + i]); };
    if (length <= kFixedLength) {
      sort_list(keys + start, length, kFixedLength, sorted + start, payload);
    } else if (length <= 2 * kFixedLength) {
      sort_list(keys + start, length, 2 * kFixedLength, sorted + start, payload);
    } else {
      sort_list(keys + start, length, (length + kFixedLength - 1) & -kFixedLength, sorted + start, payload);
    }
  }
  __builtin_memcpy(static_cast<Out*>(args.output) + begin, sorted, total * sizeof(Out));
}

template <class T>
void sort_type(const serrate_sort_args& args, const int64_t* offsets, int64_t count) {
  (args.positions != 0 ? sort_as<T, true> : sort_as<T, false>)(args, offsets, count);
}

}  // namespace

void sort_lists(const serrate_sort_args& args, const int64_t* offsets, int64_t count) {
  switch (args.values.dtype) {
    case SERRATE_INT32:
      return sort_type<std::int32_t>(args, offsets, count);
    case SERRATE_INT64:
      return sort_type<int64_t>(args, offsets, count);
    case SERRATE_UINT64:
      return sort_type<uint64_t>(args, offsets, count);
    case SERRATE_FLOAT32:
      return sort_type<float>(args, offsets, count);
    default:
      return sort_type<double>(args, offsets, count);
  }
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
