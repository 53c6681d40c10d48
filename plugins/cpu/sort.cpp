// Sorting: short lists by rank, a tile of them at a time, and the others as plain integers, a giant on all threads.
#include <bit>
#include <serrate/sdk/sort_key.hpp>
#include <utility>

#include "kernels.hpp"
#include "lists.hpp"

namespace serrate::cpu {
namespace {

// Sorting an item takes several times as long as a light one.
constexpr int64_t kGrain = kLightGrain / 4;
// With more buckets than this, their counts and the lines being written no longer fit the caches.
constexpr int kMostDigitBits = 11;
// Threads share a list by splitting it on this many bits, which gives each many buckets.
constexpr int kSplitBits = 8;
// A task of a pass should fill many cache lines of each bucket, and end soon enough to be cancelled.
constexpr int64_t kShortestTask = 1 << 16;
constexpr int64_t kLongestTask = 1 << 23;
constexpr int64_t kTasksPerThread = 4;

int bits_in(uint64_t number) { return static_cast<int>(std::bit_width(number)); }

struct KeyRange {
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;

  KeyRange with(KeyRange other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  int bits() const { return bits_in(high - low); }
};

// Calls put(place, item) for each item, with its bucket's count as the place, and raises that count.
template <class Bucket, class Put>
void deal(Range items, Bucket bucket_of, int64_t* counts, Put put) {
  int64_t i = items.begin;
  for (; i + kLoadsAhead <= items.end; i += kLoadsAhead) {
    int64_t places[kLoadsAhead];
#pragma GCC unroll 8
    for (int k = 0; k < kLoadsAhead; ++k) places[k] = bucket_of(i + k);
#pragma GCC unroll 8
    for (int64_t& place : places) place = counts[place]++;
#pragma GCC unroll 8
    for (int k = 0; k < kLoadsAhead; ++k) put(places[k], i + k);
  }
  for (; i < items.end; ++i) put(counts[bucket_of(i)]++, i);
}

// The passes over one list, on this thread alone or on all. Keys are functions of a position, and give unsigned words.
class Passes {
 public:
  Passes(Context& context, int64_t length, bool shared)
      : context_(context),
        length_(length),
        shared_(shared && context.splits(length, kShortestTask)),
        grain_(shared_ ? std::clamp(length / (kTasksPerThread * context.threads), kShortestTask, kLongestTask)
                       : kLongestTask) {}

  template <class Body>
  void for_each_task(const Body& body) const {
    if (shared_) return context_.for_each(length_, grain_, body);
    Tasks tasks(length_, grain_, &context_.cancellation);
    while (const auto task = tasks.next()) body(*task);
  }

  template <class Body>
  void for_each_item(const Body& body) const {
    for_each_task([&body](Range task) {
      // A copy, whose captures no store can change.
      const Body own = body;
      for (int64_t i = task.begin; i < task.end; ++i) own(i);
    });
  }

  template <class Key>
  bool is_sorted(Key key) const {
    std::atomic<bool> descends = false;
    for_each_task([&](Range task) {
      int64_t i = std::max<int64_t>(task.begin, 1);
      while (i < task.end && key(i - 1) <= key(i)) ++i;
      if (i < task.end) descends = true;
    });
    return !descends;
  }

  // It may be wider than the keys need, by less than 2^kMostDigitBits at each end.
  template <class Key>
  KeyRange range_of(Key key) const {
    KeyRange all;
    std::mutex mutex;
    for_each_task([&](Range task) {
      // The bits that all keys have, and that any has, bound them too. Every processor finds those with vectors.
      auto every = key(task.begin);
      auto some = every;
      for (int64_t i = task.begin; i < task.end; ++i) {
        every &= key(i);
        some |= key(i);
      }
      KeyRange own{every, some};
      if (own.bits() > kMostDigitBits) {
        own = {};
        for (int64_t i = task.begin; i < task.end; ++i) own = own.with({key(i), key(i)});
      }
      const std::scoped_lock lock(mutex);
      all = all.with(own);
    });
    return all;
  }

  // A stable counting sort on the highest bits of the keys' range. Each task counts its items, and then moves them to
  // the places that follow those of the earlier tasks. Returns the buckets' offsets.
  template <class Key, class Put>
  std::vector<int64_t> split(Key key, KeyRange range, int bits, Put put) const {
    const auto bucket_of = [key, range, shift = range.bits() - bits](int64_t i) {
      return static_cast<int64_t>((key(i) - range.low) >> shift);
    };
    const int64_t buckets = int64_t{1} << bits;
    const int64_t tasks = divide_up(length_, grain_);
    std::vector<int64_t> counts(tasks * buckets);
    const auto counts_of = [&](Range task) { return counts.data() + task.begin / grain_ * buckets; };
    for_each_task([&](Range task) {
      int64_t own[1 << kMostDigitBits];
      std::fill_n(own, buckets, 0);
      deal(task, bucket_of, own, [](int64_t /*place*/, int64_t /*item*/) {});
      std::copy_n(own, buckets, counts_of(task));
    });
    std::vector<int64_t> starts(buckets + 1);
    int64_t place = 0;
    for (int64_t bucket = 0; bucket < buckets; ++bucket) {
      for (int64_t task = 0; task < tasks; ++task) place += std::exchange(counts[task * buckets + bucket], place);
      starts[bucket + 1] = place;
    }
    for_each_task([&](Range task) {
      int64_t own[1 << kMostDigitBits];
      std::copy_n(counts_of(task), buckets, own);
      deal(task, bucket_of, own, put);
    });
    return starts;
  }

  template <class Word>
  void sort_words(Word* words, Word* spare) const {
    if (length_ <= grain_) {
      const std::pair sorts(context_.loops.sort_narrow, context_.loops.sort_wide);
      return std::get<void (*)(Word*, Word*, int64_t)>(sorts)(words, spare, length_);
    }
    const auto key = [words](int64_t i) { return sdk::sort_key(words[i], false); };
    const KeyRange range = range_of(key);
    if (range.bits() == 0) return;
    const std::vector<int64_t> starts = split(key, range, std::min(kSplitBits, range.bits()),
                                              [=](int64_t place, int64_t i) { spare[place] = words[i]; });
    const auto sort_bucket = [&](int64_t bucket, bool shared) {
      const int64_t start = starts[bucket];
      const Passes part(context_, starts[bucket + 1] - start, shared);
      part.sort_words(spare + start, words + start);
      part.for_each_item([to = words + start, from = spare + start](int64_t i) { to[i] = from[i]; });
    };
    const int64_t buckets = std::ssize(starts) - 1;
    const auto is_large = [&](int64_t bucket) { return starts[bucket + 1] - starts[bucket] > grain_; };
    context_.for_each(buckets, shared_ ? 1 : buckets, [&](Range task) {
      for (int64_t bucket = task.begin; bucket < task.end; ++bucket) {
        if (!is_large(bucket)) sort_bucket(bucket, false);
      }
    });
    for (int64_t bucket = 0; bucket < buckets; ++bucket) {
      if (is_large(bucket)) sort_bucket(bucket, shared_);
    }
  }

  // Puts ranks in the order of their keys. They are the list's own if `Fresh`, and otherwise ascend in `ranks`.
  // Each is sorted in one word with its key's highest bits. Those that then tie are sorted again, on the other bits.
  template <bool Fresh, class Key>
  void sort_ranks(Key key_of_rank, int rank_bits, int64_t* ranks, int64_t* spare) const {
    const auto rank = [ranks](int64_t i) { return Fresh ? i : ranks[i]; };
    const auto key = [=](int64_t i) { return key_of_rank(rank(i)); };
    const KeyRange range = range_of(key);
    if (range.bits() == 0) return for_each_item([=](int64_t i) { ranks[i] = rank(i); });
    if (Fresh && range.bits() <= std::min(kMostDigitBits, rank_bits)) {
      split(key, range, range.bits(), [ranks](int64_t place, int64_t i) { ranks[place] = i; });
      return;
    }
    const int cut = std::max(range.bits() + rank_bits - 63, 0);
    for_each_item(
        [=](int64_t i) { ranks[i] = static_cast<int64_t>((key(i) - range.low) >> cut << rank_bits) | rank(i); });
    sort_words(ranks, spare);
    const int64_t mask = (int64_t{1} << rank_bits) - 1;
    if (cut == 0) return for_each_item([=](int64_t i) { ranks[i] &= mask; });

    // A task takes the runs that start in it, so all must know where theirs start before any word changes.
    const auto ties = [=](int64_t i) { return (ranks[i - 1] ^ ranks[i]) <= mask; };
    std::vector<int64_t> firsts(divide_up(length_, grain_) + 1, length_);
    for (int64_t task = std::ssize(firsts) - 2; task >= 0; --task) {
      const int64_t stop = std::min(length_, (task + 1) * grain_);
      int64_t first = task * grain_;
      while (first > 0 && first < stop && ties(first)) ++first;
      firsts[task] = first < stop ? first : firsts[task + 1];
    }
    for_each_task([&](Range task) {
      const int64_t stop = firsts[task.begin / grain_ + 1];
      for (int64_t start = firsts[task.begin / grain_], end = start; start < stop; start = end) {
        for (end = start + 1; end < stop && ties(end); ++end) ranks[end - 1] &= mask;
        ranks[end - 1] &= mask;
        const auto descends = [=](int64_t a, int64_t b) { return key_of_rank(a) > key_of_rank(b); };
        if (std::adjacent_find(ranks + start, ranks + end, descends) == ranks + end) continue;
        Passes(context_, end - start, false).sort_ranks<false>(key_of_rank, rank_bits, ranks + start, spare + start);
      }
    });
  }

 private:
  Context& context_;
  int64_t length_;
  bool shared_;
  int64_t grain_;
};

// The value with this key, which for NaN and zero is one of several.
template <class T>
sdk::SortKey<T> bits_of_key(sdk::SortKey<T> key, bool descending) {
  using Key = sdk::SortKey<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  // GCC does not vectorise a choice here.
  const Key ascending = key ^ -static_cast<Key>(descending);
  if constexpr (std::is_floating_point_v<T>) {
    const auto negative = static_cast<Key>(static_cast<std::make_signed_t<Key>>(~ascending) >> (8 * sizeof(T) - 1));
    return (((ascending ^ kSign) ^ negative) - negative) | (negative & kSign);
  } else {
    return std::is_signed_v<T> ? ascending ^ kSign : ascending;
  }
}

// Equal values have equal bits, so their order does not matter. NaN and zero are the exceptions.
template <class T>
void sort_values(Context& context, const T* values, void* output, int64_t length, bool descending, bool shared) {
  using Key = sdk::SortKey<T>;
  using Word = std::make_signed_t<Key>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  const Passes passes(context, length, shared);
  const Scratch<Word> spare(context.pool, length);
  auto* words = static_cast<Word*>(output);
  const auto word_of = [descending](T value) { return static_cast<Word>(sdk::sort_key(value, descending) ^ kSign); };
  passes.for_each_item([=](int64_t i) { words[i] = word_of(values[i]); });
  passes.sort_words(words, spare.data());
  Range nans{}, zeros{};
  if constexpr (std::is_floating_point_v<T>) {
    const auto places_of = [&](T value) {
      const auto [first, last] = std::equal_range(words, words + length, word_of(value));
      return Range{first - words, last - words};
    };
    nans = places_of(sdk::canonical_nan<T>());
    zeros = places_of(0);
  }
  passes.for_each_item(
      [=](int64_t i) { words[i] = static_cast<Word>(bits_of_key<T>(static_cast<Key>(words[i]) ^ kSign, descending)); });
  if constexpr (std::is_floating_point_v<T>) {
    for (int64_t i = 0; nans.size() > 0; ++i) {
      words[nans.begin] = sdk::bit_cast<Word>(values[i]);
      nans.begin += sdk::is_nan(values[i]) ? 1 : 0;
    }
    const auto is_negative_zero = [](T value) { return sdk::bit_cast<Key>(value) == kSign; };
    if (zeros.size() == 0 || std::count_if(values, values + length, is_negative_zero) == 0) return;
    for (int64_t i = 0; zeros.size() > 0; ++i) {
      words[zeros.begin] = sdk::bit_cast<Word>(values[i]);
      zeros.begin += values[i] == 0 ? 1 : 0;
    }
  }
}

template <class T>
void sort_long_as(Context& context, const serrate_sort_args& args, Range items, bool shared) {
  const T* values = static_cast<const T*>(args.values.data) + items.begin;
  const bool descending = args.descending != 0;
  const Passes passes(context, items.size(), shared);
  const auto key = [=](int64_t rank) { return sdk::sort_key(values[rank], descending); };
  // Times and serial numbers often are.
  const bool is_sorted = passes.is_sorted(key);
  if (args.positions == 0) {
    T* output = static_cast<T*>(args.output) + items.begin;
    if (is_sorted) return passes.for_each_item([=](int64_t i) { output[i] = values[i]; });
    return sort_values(context, values, output, items.size(), descending, shared);
  }
  int64_t* ranks = static_cast<int64_t*>(args.output) + items.begin;
  if (is_sorted) return passes.for_each_item([=](int64_t i) { ranks[i] = i; });
  const Scratch<int64_t> spare(context.pool, items.size());
  passes.sort_ranks<true>(key, bits_in(items.size()), ranks, spare.data());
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
