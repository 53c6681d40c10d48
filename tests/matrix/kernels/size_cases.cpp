// Every kernel across the counts at which a 16-bit grid, a float32 counter or a fixed table runs out.
//
// A case is named for a power of two and for what there are that many of: "sort/2^21/lists".
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <serrate/sdk/search.hpp>
#include <serrate/sdk/sort_key.hpp>
#include <utility>

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;
using Counts = std::vector<int64_t>;

struct Rung {
  int power;
  /// Counts to run, as distances from the power. With none, one odd count some thousands past it.
  Counts distances;
  /// Whether each shape runs every combination of a kernel's settings. Otherwise they share them out.
  bool is_complete;
};

const Rung kRungs[] = {{16, {-1, 0, 1}, true}, {20, {0, 1}, false}, {21, {}, true}, {24, {}, false}};

Counts short_lengths(Random& random, int64_t count) {
  Counts counts(count);
  for (int64_t& length : counts) {
    const std::uint64_t bits = random.bits();
    length = bits % 4096 == 0 ? bits >> 55 : (bits & 1) + (bits >> 1 & 1);
  }
  // It may be the only one past the boundary.
  counts.back() = 5;
  return counts;
}

// A quarter of them are one run of empty lists, which a single tile of items then spans.
Shape many_lists(Random& random, int64_t count) {
  Counts counts = short_lengths(random, count);
  std::fill_n(counts.begin() + count / 3, count / 4, 0);
  return shape_of_counts(counts);
}

Shape giant_among_short(Random& random, int64_t count) {
  Counts counts = short_lengths(random, 2001);
  counts[1000] = count;
  return shape_of_counts(counts);
}

// Lists that a backend gives a warp or a block each. For 2^24 items there are more than 65,536 of them.
Shape medium_lists(Random& random, int64_t count) {
  Counts counts;
  for (int64_t left = count; left > 0; left -= counts.back()) counts.push_back(std::min(left, random.between(65, 435)));
  return shape_of_counts(counts);
}

// For state that one giant list leaves to the next, and for queues of the lists that take a block or more each. The
// fixed lengths fill 48 KiB of shared memory.
Shape long_lists(Random& random, int64_t count) {
  Counts counts{count / 9, 6144, 6145, 12288, 12289, count / 7};
  for (int64_t left = count - std::reduce(counts.begin(), counts.end()); left > 0; left -= counts.back()) {
    counts.push_back(std::min(left, random.chance(0.125) ? random.between(4097, 20000) : random.between(513, 1500)));
  }
  return shape_of_counts(counts);
}

using MakeShape = Shape (*)(Random&, int64_t);

constexpr std::pair<const char*, MakeShape> kShapes[] = {{"items", [](Random&, int64_t count) { return Shape{count}; }},
                                                         {"lists", many_lists},
                                                         {"giant_list", giant_among_short},
                                                         {"medium_lists", medium_lists}};

// Random items are slow to make, so they recur. The period is a prime, so an index that loses bits finds others.
constexpr int64_t kPeriod = 131071;

Column repeated(const Column& period, int64_t items) {
  Column column(period.dtype, 0);
  const int64_t bytes = items * sdk::item_size(period.dtype);
  column.bytes.reserve(bytes);
  for (int64_t left = bytes; left > 0; left -= std::ssize(period.bytes)) {
    const auto start = period.bytes.begin();
    column.bytes.insert(column.bytes.end(), start, start + std::min(left, std::ssize(period.bytes)));
  }
  return column;
}

struct Size {
  Trial& trial;
  int64_t count;
  Lists lists;
  /// Null for every setting.
  std::optional<int64_t> turn;
  /// Finishes the latest check. It waits for the next to start, so that the reference works on two at a time.
  mutable std::function<void()> finish = [] {};

  int64_t length() const { return lists.length; }
  Effort effort() const { return count < (1 << 20) ? Effort::thoroughly : Effort::once; }
  /// Each number is taken by one of the four shapes. Which one changes with the seed.
  bool takes(int setting) const { return !turn || (setting + *turn) % std::ssize(kShapes) == 0; }
  /// The same, by two of the shapes.
  bool half_takes(int setting) const { return takes(setting) || takes(setting + 2); }

  void check(const std::string& what, const Call& call) const {
    std::exchange(finish, start_comparing(trial, what, call, effort()))();
  }

  template <class Make>
  static Column recurring(int64_t items, const Make& make) {
    return repeated(make(std::min(items, kPeriod)), items);
  }

  Column values(serrate_dtype dtype, Values kind, std::optional<int64_t> items = std::nullopt) const {
    return recurring(items.value_or(length()),
                     [&](int64_t few) { return make_values(trial.random, dtype, few, kind); });
  }

  Column flags(double probability) const {
    return recurring(length(), [&](int64_t few) { return make_flags(trial.random, few, probability); });
  }

  /// Floats within `spread` of `middle`.
  Column around(serrate_dtype type, double middle, double spread) const {
    return recurring(length(), [&](int64_t few) {
      Column column(type, few);
      for (int64_t i = 0; i < few; ++i)
        column.set_bits(i, word(type, middle + spread * (2 * trial.random.uniform() - 1)));
      return column;
    });
  }

  static std::uint64_t word(serrate_dtype type, double value) {
    return type == SERRATE_FLOAT32   ? sdk::to_word(static_cast<float>(value))
           : type == SERRATE_FLOAT64 ? sdk::to_word(value)
                                     : sdk::to_word(static_cast<int64_t>(value));
  }

  /// Where the longest list stops.
  int64_t giant_stop() const {
    if (lists.offsets == nullptr) return length();
    const auto* offsets = lists.on_host().offsets;
    int64_t longest = 0;
    for (int64_t list = 0; list < lists.count; ++list) {
      if (offsets[list + 1] - offsets[list] > offsets[longest + 1] - offsets[longest]) longest = list;
    }
    return offsets[longest + 1];
  }
};

// Few enough that what is left still passes the boundary.
constexpr double kNearlyAll = 0.9999;

// Each of 0 to count - 1 once, far from its neighbours. The step is a prime that divides none of the counts.
int64_t scattered(int64_t index, int64_t count) { return index * 33554467 % count; }

// A kernel may find its items' lists in another way than map does.
Program list_plus_rank(const Lists& lists) {
  Program program(lists);
  const int list = program.position(SERRATE_OP_LIST);
  program.results = {program.apply(SERRATE_OP_ADD, list, program.position(SERRATE_OP_RANK))};
  return program;
}

void check_map(const Size& size) {
  Program positions(size.lists);
  const int list = positions.position(SERRATE_OP_LIST);
  positions.results = {positions.position(SERRATE_OP_INDEX), list, positions.position(SERRATE_OP_RANK),
                       positions.gather(share(size.values(SERRATE_FLOAT32, Values::ordinary, size.lists.count)), list)};
  size.check("positions", map_call(positions, {SERRATE_INT64, SERRATE_INT32, SERRATE_INT32, SERRATE_FLOAT32}));

  // Mostly backwards, which spares the cache, and two are out of bounds.
  Column indexes(SERRATE_INT64, size.length());
  auto* const at = indexes.items<int64_t>();
  for (int64_t i = 0; i < size.length(); ++i) at[i] = i % 64 == 9 ? scattered(i, size.length()) : size.length() - 1 - i;
  at[5] = size.length();
  at[size.length() - 5] = -1;
  const SharedColumn shared = share(std::move(indexes));
  for (int k = 0; k <= SERRATE_FLOAT16; ++k) {
    if (!size.takes(k)) continue;
    const auto dtype = static_cast<serrate_dtype>(k);
    const SharedColumn values = share(size.values(dtype, Values::awkward));
    Program program = loading(size.lists, {values});
    program.results.push_back(program.gather(values, program.load(shared)));
    size.check("loads and gathers of " + dtype_name(dtype), map_call(program, {dtype, dtype}));
  }

  if (size.count >= (1 << 20)) return;
  Program wide(size.lists);
  int sum = wide.position(SERRATE_OP_INDEX);
  for (int k = 0; k < SERRATE_MAX_INPUTS; ++k) {
    sum = wide.apply(SERRATE_OP_ADD, sum, wide.load(share(size.values(SERRATE_INT8, Values::awkward))));
  }
  wide.results = {sum};
  compare(size.trial, "the most inputs", map_call(wide), Effort::once);
}

// A backend may run a large program another way, as the cuda plugin compiles it.
void check_operations(const Size& size) {
  for (const serrate_dtype type : kValueTypes) {
    const std::vector operands{share(size.values(type, Values::ordinary)), share(size.values(type, Values::awkward))};
    for (const serrate_op op : operations()) {
      if ((sdk::op_info(op).types >> type & 1U) == 0) continue;
      Program program = loading(size.lists, operands);
      program.results = {program.apply(op, 0, sdk::op_info(op).arity - 1)};
      // The results recur as the operands do.
      Program period = program;
      period.lists = Lists(Shape{kPeriod});
      expect_outputs(size.trial, op_text(op) + " of " + dtype_name(type), map_call(program),
                     {repeated(expected_of(size.trial, map_call(period))[0], size.length())}, size.effort());
    }
  }
}

void check_scan(const Size& size) {
  for (const serrate_dtype dtype : {SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64}) {
    if (!size.half_takes(dtype)) continue;
    const Values kind = dtype == SERRATE_INT64 ? Values::awkward : Values::ordinary;
    size.check(dtype_name(dtype), scan_call(loading(size.lists, {share(size.values(dtype, kind))}), size.lists));
  }
  if (size.takes(0)) size.check("list + rank", scan_call(list_plus_rank(size.lists), size.lists));
  Program ones(size.lists);
  ones.results = {ones.convert(SERRATE_OP_CAST, SERRATE_INT64, ones.load(share(size.flags(kNearlyAll))))};
  size.check("flags", scan_call(ones, size.lists, size.lists.offsets == nullptr));
}

void check_compact(const Size& size) {
  const auto flags = [&](double share_kept) {
    Column column = size.flags(share_kept);
    column.bytes.back() = 1;
    return share(std::move(column));
  };
  Program indexes = loading(size.lists, {}, flags(kNearlyAll));
  if (size.takes(0)) size.check("no output", compact_call(indexes, size.lists));
  indexes.results = {indexes.position(SERRATE_OP_INDEX)};
  size.check("nearly all indexes", compact_call(indexes, size.lists));
  if (size.takes(1)) size.check("list + rank, no condition", compact_call(list_plus_rank(size.lists), size.lists));

  const std::vector<serrate_dtype> outputs[] = {{SERRATE_FLOAT32}, {SERRATE_FLOAT64}, {SERRATE_INT8, SERRATE_UINT16}};
  int setting = 2;
  for (const double share_kept : {kNearlyAll, 0.5, 0.003}) {
    for (const std::vector<serrate_dtype>& dtypes : outputs) {
      if (!size.takes(setting++)) continue;
      Program program = loading(size.lists, {}, flags(share_kept));
      for (const serrate_dtype dtype : dtypes) {
        program.results.push_back(program.load(share(size.values(dtype, Values::awkward))));
      }
      size.check(fmt::format("{}, keeping {}", dtype_name(dtypes[0]), share_kept),
                 compact_call(program, size.lists, dtypes));
    }
  }
}

// The extremes end the longest list, at odd ranks. Where they are absent, equal ones lie far apart.
Column with_late_extremes(const Size& size, serrate_dtype type, int64_t stop, bool has_nans) {
  const std::uint64_t middle = type == SERRATE_UINT64 ? std::uint64_t{1} << 63 : 0;
  Column column = Size::recurring(size.length(), [&](int64_t few) {
    Column period = make_values(size.trial.random, type, few, Values::ordinary);
    for (int64_t i = 0; i < few; ++i) {
      period.set_bits(i, has_nans && i % 101 == 0 ? Size::word(type, NAN) : period.bits(i) + middle);
    }
    return period;
  });
  column.set_bits(stop - 2, Size::word(type, 1e4) + middle);
  column.set_bits(stop - 4, Size::word(type, -1e4) + middle);
  return column;
}

std::vector<SharedColumn> operands_of(const Size& size, serrate_reducer reducer, serrate_dtype type, int64_t stop) {
  const bool is_float = type == SERRATE_FLOAT32 || type == SERRATE_FLOAT64;
  // So near 1 that the product of millions is still a number.
  const auto factors = [&] {
    return share(is_float ? size.around(type, 1, 1e-4) : size.values(type, Values::factors));
  };
  if (reducer == SERRATE_REDUCE_PRODUCT) return {factors()};
  if (reducer == SERRATE_REDUCE_COMPLEX_PRODUCT) return {factors(), share(size.around(type, 0, 1e-4))};
  return {share(with_late_extremes(size, type, stop, is_float && reducer != SERRATE_REDUCE_SUM))};
}

void check_reduce(const Size& size) {
  const int64_t stop = size.giant_stop();
  Column flags = size.flags(0.8);
  flags.bytes[stop - 2] = flags.bytes[stop - 4] = 0;
  const SharedColumn most = share(std::move(flags));
  for (const serrate_dtype type : kNumberTypes) {
    const bool is_float = type == SERRATE_FLOAT32 || type == SERRATE_FLOAT64;
    for (int k = 0; k <= (is_float ? SERRATE_REDUCE_COMPLEX_PRODUCT : SERRATE_REDUCE_ARGMAX); ++k) {
      if (!size.half_takes(k + type)) continue;
      const auto reducer = static_cast<serrate_reducer>(k);
      const std::vector<SharedColumn> columns = operands_of(size, reducer, type, stop);
      const bool can_find = k >= SERRATE_REDUCE_MIN && k <= SERRATE_REDUCE_ARGMAX;
      if (size.takes(k + type)) {
        size.check(
            fmt::format("{} of {}", reducer_text(k), dtype_name(type)),
            reduce_call(loading(size.lists, columns), size.lists, reducer, can_find && size.trial.random.chance(0.5)));
      }
      if (size.takes(k + type + 2)) {
        size.check(fmt::format("{} of mostly present {}", reducer_text(k), dtype_name(type)),
                   reduce_call(loading(size.lists, columns, most), size.lists, reducer, can_find));
      }
    }
  }
  if (size.takes(2)) size.check("list + rank", reduce_call(list_plus_rank(size.lists), size.lists, SERRATE_REDUCE_SUM));
  if (size.takes(3)) {
    size.check("list + rank in other lists",
               reduce_call(list_plus_rank(size.lists), Lists(Shape{size.length()}), SERRATE_REDUCE_SUM));
  }
  Program count(size.lists);
  count.results = {count.convert(SERRATE_OP_CAST, SERRATE_INT64, count.load(share(size.flags(kNearlyAll))))};
  size.check("count of flags", reduce_call(count, size.lists, SERRATE_REDUCE_SUM));
}

// The values in the order of the ranks, if that is each list's stable order. Pairs of key and rank that strictly
// increase are distinct, so the ranks are a permutation.
template <class T>
std::optional<Column> in_stable_order(const Column& values, const Lists& lists, const Column& ranks, bool descending) {
  Column sorted(values.dtype, lists.length);
  for (int64_t list = 0; list < lists.count; ++list) {
    const int64_t start = sdk::list_start(lists.on_host(), list);
    const int64_t stop = sdk::list_stop(lists.on_host(), list, lists.length);
    const int64_t* const rank = ranks.items<int64_t>();
    T* const item = sorted.items<T>();
    for (int64_t i = start; i < stop; ++i) {
      if (rank[i] < 0 || rank[i] >= stop - start) return std::nullopt;
      item[i] = values.items<T>()[start + rank[i]];
    }
    const auto order = [&](int64_t i) { return std::pair(sdk::sort_key(item[i], descending), rank[i]); };
    for (int64_t i = start + 1; i < stop; ++i) {
      if (order(i - 1) >= order(i)) return std::nullopt;
    }
  }
  return sorted;
}

// The reference takes seconds for a sort of millions, so it is asked only for what to show beside a wrong order.
template <class T>
void check_sort_of(const Size& size, serrate_dtype dtype, int setting) {
  for (const bool descending : {false, true}) {
    if (!size.takes(setting + (descending ? 1 : 0))) continue;
    const SharedColumn values = share(size.values(dtype, Values::awkward));
    const auto what = [&](const char* output) {
      return fmt::format("{} {} of {}", descending ? "descending" : "ascending", output, dtype_name(dtype));
    };
    const Call by_position = sort_call(values, size.lists, descending, true);
    std::optional<Column> sorted;
    std::vector<Column> ranks;
    const auto oracle = [&](const std::vector<Column>& actual) -> const std::vector<Column>& {
      if (!ranks.empty()) return ranks;
      sorted = in_stable_order<T>(*values, size.lists, actual[0], descending);
      return ranks = sorted ? actual : expected_of(size.trial, by_position);
    };
    expect_outputs(size.trial, what("positions"), by_position, oracle, size.effort());
    if (!sorted) continue;
    std::vector<Column> expected;
    expected.push_back(std::move(*sorted));
    expect_outputs(size.trial, what("values"), sort_call(values, size.lists, descending, false), expected,
                   size.effort());
  }
}

void check_sort(const Size& size) {
  check_sort_of<std::int32_t>(size, SERRATE_INT32, 0);
  check_sort_of<int64_t>(size, SERRATE_INT64, 1);
  check_sort_of<std::uint64_t>(size, SERRATE_UINT64, 2);
  check_sort_of<float>(size, SERRATE_FLOAT32, 3);
  check_sort_of<double>(size, SERRATE_FLOAT64, 4);
}

void check_search(const Size& size) {
  // Pairs of equal items, far apart, so that every list is sorted and no 32 bits tell them apart.
  const auto item = [&](int64_t index) { return (index / 2 - size.length() / 4) * 0x10000001; };
  Counts sorted(size.length());
  Counts needles(size.length());
  for (int64_t i = 0; i < size.length(); ++i) {
    sorted[i] = item(i);
    // Mostly next to their own place, since a search that can be predicted is several times as fast.
    needles[i] = item(i % 251 == 9 ? scattered(i, size.length()) : i + i % 3 - 1) + (i % 7 == 0 ? 1 : 0);
  }
  const SharedColumn haystack = share({SERRATE_INT64, std::exchange(sorted, {})});
  const SharedColumn sought = share({SERRATE_INT64, std::exchange(needles, {})});
  for (const bool right : {false, true}) {
    if (!size.half_takes(right ? 1 : 0)) continue;
    size.check(right ? "right" : "left", search_call(haystack, size.lists, sought, size.lists, right));
  }
}

void check_scatter(const Size& size) {
  const SharedColumn values = share(size.values(SERRATE_INT64, Values::awkward));
  // Into more room than there are items, and into less.
  for (const int64_t room : {size.count + 3, size.count / 2}) {
    Counts positions(size.count);
    for (int64_t i = 0; i < size.count; ++i) positions[i] = scattered(size.count - i, size.count + 3) - 1;
    if (room < size.count) std::iota(positions.rbegin(), positions.rend(), -2);
    size.check(fmt::format("{} items into {}", size.count, room),
               scatter_call(values, share({SERRATE_INT64, positions}),
                            share(size.values(SERRATE_INT64, Values::awkward, room))));
  }
}

void check_histogram(const Size& size) {
  const SharedColumn most = share(size.flags(kNearlyAll));
  const SharedColumn weights = share(size.values(SERRATE_FLOAT64, Values::ordinary));
  for (const serrate_dtype type : {SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64}) {
    const SharedColumn spread = share(size.around(type, 50, 55));
    const SharedColumn bunched = share(size.around(type, 7.5, 0.25));
    for (const bool weighted : {false, true}) {
      for (const bool is_bunched : {false, true}) {
        if (weighted && !size.half_takes(type + (is_bunched ? 1 : 0))) continue;
        Program program = loading(size.lists, {is_bunched ? bunched : spread}, is_bunched == weighted ? most : nullptr);
        if (weighted) program.results.push_back(program.load(weights));
        size.check(fmt::format("{} in {}{}", dtype_name(type), is_bunched ? "one slot" : "all slots",
                               weighted ? ", weighted" : ""),
                   histogram_call(program, 100, 0, 100));
      }
    }
    // With more bins, a backend may pack narrower counters.
    int setting = type;
    for (const int64_t bins : {1000, 10000, 100000}) {
      if (!size.takes(setting++)) continue;
      size.check(fmt::format("{} in one slot of {}", dtype_name(type), bins),
                 histogram_call(loading(size.lists, {bunched}), bins, 0, static_cast<double>(bins)));
    }
  }
}

void check_bins(const Size& size) {
  // Each slot of a weighted histogram takes 1.6 kB.
  constexpr int64_t kMostWeightedBins = 70000;
  for (const serrate_dtype type : {SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64}) {
    Column values(type, size.count / 8);
    for (int64_t i = 0; i < values.length(); ++i) {
      const int64_t slot = i < 5000 ? size.count + 2 - i : scattered(i, size.count);
      values.set_bits(i, Size::word(type, static_cast<double>(slot) + 0.5));
    }
    Program program = loading(Lists(Shape{values.length()}), {share(values)});
    const auto high = static_cast<double>(size.count);
    size.check(dtype_name(type), histogram_call(program, size.count, 0, high));
    if (size.count > kMostWeightedBins) continue;
    program.results.push_back(program.load(share(size.values(SERRATE_FLOAT64, Values::ordinary, values.length()))));
    compare(size.trial, dtype_name(type) + ", weighted", histogram_call(program, size.count, 0, high), Effort::once);
  }
}

void add_rung(const Rung& rung, const char* cell, const char* part, int shape, void (*check)(const Size&),
              MakeShape other = nullptr) {
  const auto body = [=, &rung](Trial& trial) {
    const Counts past{4097 + 2 * trial.random.between(0, 2000)};
    int64_t turn = static_cast<int64_t>(trial.seed % std::size(kShapes)) + shape;
    for (const int64_t distance : rung.distances.empty() ? past : rung.distances) {
      const int64_t count = (int64_t{1} << rung.power) + distance;
      const Size size{trial, count, Lists((other != nullptr ? other : kShapes[shape].second)(trial.random, count)),
                      rung.is_complete || trial.full ? std::nullopt : std::optional(turn++)};
      check(size);
      size.finish();
    }
  };
  add_case(
      {.cell = cell, .part = fmt::format("2^{}/{}", rung.power, part), .runs_alone = rung.power > 21, .body = body});
}

const bool kRegistered = [] {
  const std::pair<const char*, void (*)(const Size&)> by_list[] = {
      {"map", check_map},       {"scan", check_scan}, {"compact", check_compact},
      {"reduce", check_reduce}, {"sort", check_sort}, {"search", check_search}};
  for (const Rung& rung : kRungs) {
    for (const auto& [cell, check] : by_list) {
      for (int shape = 0; shape < std::ssize(kShapes); ++shape)
        add_rung(rung, cell, kShapes[shape].first, shape, check);
    }
    add_rung(rung, "scatter", "items", 0, check_scatter);
    add_rung(rung, "histogram", "items", 0, check_histogram);
    add_rung(rung, "histogram", "bins", 0, check_bins);
    if (rung.power == 21) add_rung(rung, "map", "operations", 0, check_operations);
    if (rung.power != 24) continue;
    add_rung(rung, "scan", "long_lists", 0, check_scan, long_lists);
    add_rung(rung, "reduce", "long_lists", 0, check_reduce, long_lists);
    add_rung(rung, "sort", "long_lists", 0, check_sort, long_lists);
  }
  return true;
}();

}  // namespace
}  // namespace serrate::matrix
