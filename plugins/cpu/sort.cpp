// Sorting: short lists by rank, a tile of them at a time, and the others by radix, a giant on all threads.
#include <array>
#include <serrate/sdk/sort_key.hpp>
#include <utility>

#include "kernels.hpp"
#include "lists.hpp"

namespace serrate::cpu {
namespace {

// Sorting an item takes several times as long as a light one.
constexpr int64_t kGrain = kLightGrain / 4;
// With more buckets than this, the lines being written no longer fit the first-level cache.
constexpr int kDigitBits = 8;
constexpr int kBuckets = 1 << kDigitBits;
// A task of a radix sort should fill many cache lines of each bucket.
constexpr int64_t kRadixGrain = 1 << 16;

template <class Word>
struct Record {
  Word key;
  Word payload;  // The value's bits, or its rank.
};

using Counts = std::array<int64_t, kBuckets>;

template <class Item, class Body>
void for_each_loaded(const Item* items, Range range, const Body& body) {
  int64_t i = range.begin;
  for (; i + kLoadsAhead <= range.end; i += kLoadsAhead) {
    Item loaded[kLoadsAhead];
#pragma GCC unroll 8
    for (int k = 0; k < kLoadsAhead; ++k) loaded[k] = items[i + k];
#pragma GCC unroll 8
    for (const Item& item : loaded) body(item);
  }
  for (; i < range.end; ++i) body(items[i]);
}

// One stable pass on the digit at `shift`. Each task counts its items, and then moves them to the places that follow
// those of the earlier tasks.
template <class Word>
void distribute(Context& context, const Record<Word>* from, Record<Word>* to, int64_t length, int64_t grain, int shift,
                Counts* counts) {
  const auto digit = [shift](const Record<Word>& record) { return record.key >> shift & (kBuckets - 1); };
  context.for_each(length, grain, [&](Range task) {
    Counts own{};
    for_each_loaded(from, task, [&](Record<Word> record) { ++own[digit(record)]; });
    counts[task.begin / grain] = own;
  });
  const int64_t task_count = divide_up(length, grain);
  int64_t place = 0;
  for (int bucket = 0; bucket < kBuckets; ++bucket) {
    for (int64_t task = 0; task < task_count; ++task) place += std::exchange(counts[task][bucket], place);
  }
  context.for_each(length, grain, [&](Range task) {
    Counts next = counts[task.begin / grain];
    for_each_loaded(from, task, [&next, to, digit](Record<Word> record) { to[next[digit(record)]++] = record; });
  });
}

template <class T, class Word>
void radix_sort(Context& context, const serrate_sort_args& args, Range items, bool shared) {
  const int64_t length = items.size();
  const int64_t grain = shared ? kRadixGrain : length;
  const T* values = static_cast<const T*>(args.values.data) + items.begin;
  const bool descending = args.descending != 0;
  const bool positions = args.positions != 0;
  const Scratch<Record<Word>> records(context.pool, 2 * length);
  const Scratch<Counts> counts(context.pool, divide_up(length, grain));
  Record<Word>* from = records.data();
  Record<Word>* to = from + length;

  std::atomic<Word> varying_bits = 0;
  const Word first_key = sdk::sort_key(values[0], descending);
  context.for_each(length, grain, [&, from, descending, positions](Range task) {
    Word varying = 0;
    for (int64_t i = task.begin; i < task.end; ++i) {
      const Word key = sdk::sort_key(values[i], descending);
      from[i] = {key, positions ? static_cast<Word>(i) : sdk::bit_cast<sdk::SortKey<T>>(values[i])};
      varying |= key ^ first_key;
    }
    varying_bits |= varying;
  });
  for (int shift = 0; shift < 8 * int{sizeof(T)}; shift += kDigitBits) {
    if ((varying_bits >> shift & (kBuckets - 1)) == 0) continue;
    distribute(context, from, to, length, grain, shift, counts.data());
    std::swap(from, to);
  }
  context.for_each(length, grain, [&](Range task) {
    const auto write = [&]<class Out>(Out* output) {
      for (int64_t i = task.begin; i < task.end; ++i) output[items.begin + i] = static_cast<Out>(from[i].payload);
    };
    positions ? write(static_cast<uint64_t*>(args.output)) : write(static_cast<sdk::SortKey<T>*>(args.output));
  });
}

template <class T>
void sort_long_as(Context& context, const serrate_sort_args& args, Range items, bool shared) {
  const bool ranks_need_64_bits = args.positions != 0 && items.size() > UINT32_MAX;
  (ranks_need_64_bits ? radix_sort<T, uint64_t> : radix_sort<T, sdk::SortKey<T>>)(context, args, items, shared);
}

void sort_long(Context& context, const serrate_sort_args& args, Range items, bool shared) {
  const int dtype = args.values.dtype;
  const auto sort_as = dtype == SERRATE_INT32     ? sort_long_as<std::int32_t>
                       : dtype == SERRATE_INT64   ? sort_long_as<int64_t>
                       : dtype == SERRATE_UINT64  ? sort_long_as<uint64_t>
                       : dtype == SERRATE_FLOAT32 ? sort_long_as<float>
                                                  : sort_long_as<double>;
  sort_as(context, args, items, shared);
}

}  // namespace

void sort(Context& context, const serrate_sort_args& args) {
  const Lists lists(args.lists, args.values.length);
  Giants giants(context, lists);
  context.for_each(lists.work(), kGrain, [&](Range task) {
    const Range own = lists.starting_in(task);
    for (int64_t list = own.begin; list < own.end;) {
      const int64_t limit = lists.offsets[list] + kLargestTile;
      int64_t stop = list;
      while (stop < own.end && lists.items(stop).size() <= kLongestRankSort && lists.offsets[stop + 1] <= limit) ++stop;
      if (stop > list) {
        context.loops.sort_lists(args, lists.offsets + list, stop - list);
      } else if (!giants.set_aside(list, lists.items(list).size())) {
        sort_long(context, args, lists.items(list), false);
      }
      list = std::max(stop, list + 1);
    }
  });
  for (const int64_t list : giants.lists()) sort_long(context, args, lists.items(list), true);
}

}  // namespace serrate::cpu
