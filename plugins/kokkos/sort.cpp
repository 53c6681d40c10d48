// A stable merge sort. Runs are sorted by counting ranks. In each round of merging, a work item finds by bisection
// where its piece of the output begins in the two halves, so a long list is as parallel as many short ones.
#include <serrate/sdk/sort_key.hpp>

#include "kernels.hpp"
#include "pieces.hpp"

namespace serrate::kokkos {
namespace {

// Counting ranks is quadratic, and a run's keys should fit a device thread's registers.
constexpr int kRun = 32;

template <class T>
struct Entry {
  sdk::SortKey<T> key;
  int64_t rank;
};

template <class T>
struct Sorter {
  const T* values;
  void* output;
  bool descending, positions;

  // Calls place(sorted position, position, key) for each item of a run.
  template <class Place>
  KOKKOS_INLINE_FUNCTION void sort_run(int64_t begin, int size, const Place& place) const {
    sdk::SortKey<T> keys[kRun];
    for (int k = 0; k < size; ++k) keys[k] = sdk::sort_key(values[begin + k], descending);
    for (int k = 0; k < size; ++k) {
      int before = 0;
      for (int other = 0; other < size; ++other)
        before += (keys[other] < keys[k]) | ((keys[other] == keys[k]) & (other < k));
      place(before, k, keys[k]);
    }
  }

  KOKKOS_INLINE_FUNCTION void write(int64_t at, int64_t list_start, int64_t rank) const {
    if (positions) {
      static_cast<int64_t*>(output)[at] = rank;
    } else {
      static_cast<T*>(output)[at] = values[list_start + rank];
    }
  }
};

// Writes items [first, first + count) of the merge of two sorted ranges. Of equal keys, the left one goes first.
template <class T>
KOKKOS_INLINE_FUNCTION void merge_part(const Entry<T>* left, int64_t left_size, int64_t right_size, int64_t first,
                                       int64_t count, Entry<T>* out) {
  const Entry<T>* right = left + left_size;
  int64_t taken = first > right_size ? first - right_size : 0;
  for (int64_t high = lesser(first, left_size); taken < high;) {
    const int64_t middle = (taken + high) / 2;
    if (left[middle].key <= right[first - 1 - middle].key) {
      taken = middle + 1;
    } else {
      high = middle;
    }
  }
  for (int64_t k = 0; k < count; ++k) {
    const int64_t other = first + k - taken;
    const bool from_left = other >= right_size || (taken < left_size && left[taken].key <= right[other].key);
    out[k] = left[from_left ? taken : left_size + other];
    taken += from_left ? 1 : 0;
  }
}

template <class T>
void sort_long_lists(Context& context, const Sorter<T>& sorter, const Lists& lists) {
  const Pieces runs(context, lists, kRun, kRun);
  if (runs.count() == 0) return;
  const Piece* run = runs.data();
  // Rounds alternate between two halves. A list that is already sorted sits out, and stays in the half it reached.
  const int64_t half = runs.count() * kRun;
  const Temporary<Entry<T>> storage(context, 2 * half);
  Entry<T>* entries = storage.data();
  for_each(
      context, "serrate::sort::runs", runs.count(), kPiecesPerSpan, KOKKOS_LAMBDA(int64_t k) {
        const int64_t first_rank = run[k].number * kRun;
        Entry<T>* sorted = entries + k * kRun;
        sorter.sort_run(run[k].begin, static_cast<int>(run[k].size), [&](int to, int from, sdk::SortKey<T> key) {
          sorted[to] = {key, first_rank + from};
        });
      });
  for (int64_t width = 1, source = 0; width < runs.most(); width *= 2, source = half - source) {
    for_each(
        context, "serrate::sort::merge", runs.count(), kPiecesPerSpan, KOKKOS_LAMBDA(int64_t k) {
          const Piece own = run[k];
          if (width >= own.siblings) return;
          const int64_t within = own.number & (2 * width - 1);
          const int64_t size = lesser(2 * width * kRun, lists.size(own.list) - (own.number - within) * kRun);
          const int64_t left_size = lesser(width * kRun, size);
          merge_part(entries + source + (k - within) * kRun, left_size, size - left_size, within * kRun, own.size,
                     entries + (half - source) + k * kRun);
        });
  }
  for_each(
      context, "serrate::sort::write", runs.count(), kPiecesPerSpan, KOKKOS_LAMBDA(int64_t k) {
        const Piece own = run[k];
        int64_t source = 0;
        for (int64_t width = 1; width < own.siblings; width *= 2) source = half - source;
        for (int64_t i = 0; i < own.size; ++i) {
          sorter.write(own.begin + i, own.begin - own.number * kRun, entries[source + k * kRun + i].rank);
        }
      });
}

template <class T>
void sort_as(Context& context, const serrate_sort_args& args) {
  const Sorter<T> sorter{static_cast<const T*>(args.values.data), args.output, args.descending != 0,
                         args.positions != 0};
  const Lists lists{args.lists, args.values.length};
  for_each(
      context, "serrate::sort::short", lists.lists.count, kListsPerSpan, KOKKOS_LAMBDA(int64_t list) {
        const int64_t start = lists.start(list);
        const Sorter<T>& own = sorter;
        if (lists.size(list) > kRun) return;
        own.sort_run(start, static_cast<int>(lists.size(list)),
                     [&](int to, int from, sdk::SortKey<T> /*key*/) { own.write(start + to, start, from); });
      });
  sort_long_lists(context, sorter, lists);
}

}  // namespace

void sort(Context& context, const serrate_sort_args& args) {
  switch (args.values.dtype) {
    case SERRATE_INT32:
      return sort_as<std::int32_t>(context, args);
    case SERRATE_INT64:
      return sort_as<int64_t>(context, args);
    case SERRATE_UINT64:
      return sort_as<uint64_t>(context, args);
    case SERRATE_FLOAT32:
      return sort_as<float>(context, args);
    default:
      return sort_as<double>(context, args);
  }
}

}  // namespace serrate::kokkos
