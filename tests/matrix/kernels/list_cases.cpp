// The kernels that work list by list, on every shape: reduce, scan, compact, sort and search. Also scatter.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <serrate/sdk/types.hpp>

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

// Small shapes run every combination of settings. Large ones run a sample that changes with the seed.
bool is_sampled(Trial& trial, const Lists& lists) {
  constexpr double kItemsPerCombination = 40000;
  return trial.random.chance(kItemsPerCombination * (trial.full ? 12 : 1) / static_cast<double>(lists.length + 1));
}

void check_reduce(Trial& trial, const Lists& lists) {
  const SharedColumn most = share(make_flags(trial.random, lists.length, 0.7));
  const SharedColumn few = share(make_flags(trial.random, lists.length, 0.002));
  for (const serrate_dtype type : kNumberTypes) {
    const auto values = [&](Values kind) { return share(make_values(trial.random, type, lists.length, kind)); };
    const SharedColumn ordinary = values(Values::ordinary);
    const SharedColumn factors = values(Values::factors);
    const SharedColumn ties = values(Values::ties);
    const SharedColumn awkward = values(Values::awkward);
    // Lists of nothing but NaNs, or one value, have only their order to go by.
    Column flat = *ties;
    for (int64_t i = 0; i < lists.length; ++i) flat.set_bits(i, special_values(type)[4 + (ties->bits(i) & 3)]);
    const SharedColumn unordered = share(flat);

    for (int k = SERRATE_REDUCE_SUM; k <= SERRATE_REDUCE_ARGMAX; ++k) {
      const auto reducer = static_cast<serrate_reducer>(k);
      const auto check = [&](const char* what, const SharedColumn& column, const SharedColumn& present) {
        compare(trial, fmt::format("{} of {} {}", reducer_text(k), what, dtype_name(type)),
                reduce_call(loading(lists, {column}, present), lists, reducer,
                            reducer >= SERRATE_REDUCE_MIN && trial.random.chance(0.7)));
      };
      const SharedColumn& plain = reducer == SERRATE_REDUCE_PRODUCT ? factors : ordinary;
      check("plain", plain, nullptr);
      if (is_sampled(trial, lists)) check("mostly present", plain, most);
      if (is_sampled(trial, lists)) check("awkward", awkward, nullptr);
      if (is_sampled(trial, lists)) check("mostly absent", ties, few);
      if (reducer < SERRATE_REDUCE_MIN) continue;
      if (is_sampled(trial, lists)) check("tied", ties, trial.random.chance(0.5) ? most : nullptr);
      if (is_sampled(trial, lists)) check("unordered", unordered, trial.random.chance(0.5) ? most : nullptr);
    }
    if (type != SERRATE_FLOAT32 && type != SERRATE_FLOAT64) continue;
    Program rotations = loading(lists, {factors}, trial.random.chance(0.5) ? most : nullptr);
    const int small = rotations.convert(SERRATE_OP_CAST, type, rotations.constant(SERRATE_FLOAT64, sdk::to_word(1e-5)));
    rotations.results.push_back(rotations.apply(SERRATE_OP_MULTIPLY, rotations.load(ordinary), small));
    compare(trial, "complex product of " + dtype_name(type),
            reduce_call(rotations, lists, SERRATE_REDUCE_COMPLEX_PRODUCT));
    if (!is_sampled(trial, lists)) continue;
    compare(trial, "complex product of awkward " + dtype_name(type),
            reduce_call(loading(lists, {awkward, ties}, most), lists, SERRATE_REDUCE_COMPLEX_PRODUCT));
  }

  Program count(lists);
  count.results = {count.convert(SERRATE_OP_CAST, SERRATE_INT64, count.load(most))};
  compare(trial, "count of flags", reduce_call(count, lists, SERRATE_REDUCE_SUM));
  count.present = count.load(share(make_flags(trial.random, lists.length, 0.5)));
  count.results = {count.convert(SERRATE_OP_CAST, SERRATE_INT64, count.apply(SERRATE_OP_NOT, count.load(few)))};
  compare(trial, "count of present flags", reduce_call(count, lists, SERRATE_REDUCE_SUM));
  Program first = loading(lists, {}, few);
  first.results = {first.position(SERRATE_OP_INDEX)};
  compare(trial, "first flagged index", reduce_call(first, lists, SERRATE_REDUCE_MIN));
}

// Mostly lists of several chunks, one after another, which a backend may take side by side.
void check_long_neighbours(Trial& trial) {
  std::vector<int64_t> counts(30);
  for (int64_t& count : counts) count = trial.random.between(trial.random.chance(0.1) ? 0 : 513, 2600);
  check_reduce(trial, Lists(shape_of_counts(counts)));
}

// The columns of a matrix that is stored by rows, which a backend may take row by row.
void check_columns(Trial& trial) {
  constexpr std::pair<int64_t, int64_t> kSizes[] = {{1, 4200}, {3, 9000},  {64, 70},  {65, 70},    {70, 4100},
                                                    {513, 9},  {530, 200}, {3000, 2}, {600, 1030}, {270001, 2}};
  for (const auto& [rows, columns] : kSizes) {
    const Lists lists(shape_of_counts(std::vector(columns, rows)));
    const SharedColumn flags = share(make_flags(trial.random, lists.length, trial.random.chance(0.5) ? 0.7 : 0.002));
    for (int k = SERRATE_REDUCE_SUM; k <= SERRATE_REDUCE_ARGMAX; ++k) {
      const auto reducer = static_cast<serrate_reducer>(k);
      for (const serrate_dtype type : kNumberTypes) {
        if (!is_sampled(trial, lists) && (reducer != SERRATE_REDUCE_SUM || type != SERRATE_FLOAT32)) continue;
        const Values plain = k == SERRATE_REDUCE_SUM       ? Values::ordinary
                             : k == SERRATE_REDUCE_PRODUCT ? Values::factors
                                                           : Values::ties;
        // An input that ends early gives zeros from there on.
        const SharedColumn matrix =
            share(make_values(trial.random, type, lists.length - (trial.random.chance(0.2) ? columns : 0),
                              trial.random.chance(0.2) ? Values::awkward : plain));
        Program program(lists);
        const int rank = program.position(SERRATE_OP_RANK);
        const int list = program.position(SERRATE_OP_LIST);
        const int stored =
            program.apply(SERRATE_OP_ADD, program.apply(SERRATE_OP_MULTIPLY, rank, program.integer(columns)), list);
        program.results = {program.gather(matrix, stored)};
        // All are present, or some items, rows or columns, or some in the lists' own order.
        const int by = static_cast<int>(trial.random.between(-3, 3));
        if (by >= 0)
          program.present = by == 3 ? program.load(flags) : program.gather(flags, std::array{stored, rank, list}[by]);
        compare(trial, fmt::format("{} of {} rows of {} {}", reducer_text(k), rows, columns, dtype_name(type)),
                reduce_call(program, lists, reducer, reducer >= SERRATE_REDUCE_MIN && trial.random.chance(0.7)));
      }
    }
  }
}

// So long that a backend may take them in several runs, between which it can be cancelled.
void check_giant_complex_products(Trial& trial) {
  const Lists lists(shape_of_counts({3, (1 << 22) + 1, 0, 1 << 19, (1 << 19) + 1, 5}));
  Program turns(lists);
  const int index = turns.convert(SERRATE_OP_CAST, SERRATE_FLOAT64, turns.position(SERRATE_OP_INDEX));
  turns.results = {turns.constant(SERRATE_FLOAT64, sdk::to_word(1.0)),
                   turns.apply(SERRATE_OP_MULTIPLY, index, turns.constant(SERRATE_FLOAT64, sdk::to_word(1e-10)))};
  compare(trial, "small turns", reduce_call(turns, lists, SERRATE_REDUCE_COMPLEX_PRODUCT));
}

void check_scan(Trial& trial, const Lists& lists) {
  for (const serrate_dtype dtype : {SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64, SERRATE_INT8}) {
    for (const Values kind : {Values::ordinary, Values::awkward}) {
      const Program program = loading(lists, {share(make_values(trial.random, dtype, lists.length, kind))});
      compare(trial, dtype_name(dtype), scan_call(program, lists));
      if (lists.offsets == nullptr && sdk::value_type(dtype) == SERRATE_INT64) {
        compare(trial, dtype_name(dtype) + " with a leading zero", scan_call(program, lists, true));
      }
    }
  }
  Program zeros(lists);
  zeros.results = {zeros.constant(SERRATE_FLOAT32, sdk::to_word(-0.0F))};
  compare(trial, "negative zeros", scan_call(zeros, lists));
}

void check_compact(Trial& trial, const Lists& lists) {
  std::vector<SharedColumn> columns;
  std::vector<serrate_dtype> dtypes;
  for (int k = 0; k < (lists.length > 100000 ? 3 : SERRATE_MAX_RESULTS); ++k) {
    dtypes.push_back(static_cast<serrate_dtype>((k + lists.length) % (SERRATE_FLOAT16 + 1)));
    columns.push_back(share(make_values(trial.random, dtypes.back(), lists.length)));
  }
  for (const double share_kept : {0.0, 0.003, 0.5, 0.97, 1.0}) {
    const SharedColumn flags = share(make_flags(trial.random, lists.length, share_kept));
    Program indexes = loading(lists, {}, flags);
    compare(trial, fmt::format("no output, keeping {}", share_kept), compact_call(indexes, lists));
    indexes.results = {indexes.position(SERRATE_OP_INDEX)};
    compare(trial, fmt::format("indexes, keeping {}", share_kept), compact_call(indexes, lists));
    compare(trial, fmt::format("narrow indexes, keeping {}", share_kept),
            compact_call(indexes, lists, {SERRATE_INT32}));
    const int64_t count = share_kept == 0.5 ? std::ssize(columns) : trial.random.between(1, 3);
    compare(trial, fmt::format("{} outputs, keeping {}", count, share_kept),
            compact_call(loading(lists, {columns.begin(), columns.begin() + count}, flags), lists, dtypes));
  }
  compare(trial, "no condition", compact_call(loading(lists, {columns[0]}), lists, dtypes));
}

void check_sort(Trial& trial, const Lists& lists) {
  for (const serrate_dtype dtype : {SERRATE_INT32, SERRATE_INT64, SERRATE_UINT64, SERRATE_FLOAT32, SERRATE_FLOAT64}) {
    for (const Values kind : {Values::awkward, Values::ties, Values::ordinary}) {
      if (kind != Values::awkward && !is_sampled(trial, lists)) continue;
      const SharedColumn values = share(make_values(trial.random, dtype, lists.length, kind));
      const int64_t certain = trial.random.between(0, 3);
      for (int settings = 0; settings < 4; ++settings) {
        if (settings != certain && !is_sampled(trial, lists)) continue;
        const bool descending = (settings & 1) != 0;
        const bool positions = (settings & 2) != 0;
        compare(trial,
                fmt::format("{} {} of {}", descending ? "descending" : "ascending", positions ? "positions" : "values",
                            dtype_name(dtype)),
                sort_call(values, lists, descending, positions));
      }
    }
  }
}

// A backend may sort a long list on only the bits that its keys' range needs, or on the highest bits first.
void check_key_ranges(Trial& trial) {
  for (const int64_t length : {5000, (1 << 18) + 77}) {
    const Lists lists(Shape{length});
    for (const int bits : {0, 1, 7, 11, 12, 32, 33, 50}) {
      const int64_t low = trial.random.pick(std::array{int64_t{0}, int64_t{-3}, INT64_MIN, int64_t{1} << 61});
      Column keys = make_integers(trial.random, length, low, low + (int64_t{1} << bits) - 1);
      // One outlier leaves all the others tied in their highest bits.
      for (const bool has_outlier : {false, true}) {
        if (has_outlier) keys.set_bits(trial.random.between(0, length - 1), INT64_MAX);
        const bool positions = !has_outlier || trial.random.chance(0.5);
        compare(trial, fmt::format("{} keys of {} bits{}", length, bits, has_outlier ? " and an outlier" : ""),
                sort_call(share(keys), lists, trial.random.chance(0.5), positions));
      }
    }
  }
}

void check_search(Trial& trial, const Lists& lists) {
  std::vector<int64_t> counts(lists.count);
  for (int64_t& count : counts) count = trial.random.between(0, lists.count < 10 ? 20000 : 6);
  const Lists others(lists.offsets ? shape_of_counts(counts) : Shape{counts[0]});
  for (const auto& [haystacks, needle_lists] : {std::pair{lists, others}, std::pair{others, lists}}) {
    const Column unsorted = make_values(trial.random, SERRATE_INT64, haystacks.length);
    const SharedColumn sorted = share(expected_of(trial, sort_call(share(unsorted), haystacks, false, false))[0]);
    const SharedColumn needles = share(make_values(trial.random, SERRATE_INT64, needle_lists.length));
    compare(trial, "left", search_call(sorted, haystacks, needles, needle_lists, false));
    compare(trial, "right", search_call(sorted, haystacks, needles, needle_lists, true));
    compare(trial, "unsorted",
            search_call(share(unsorted), haystacks, needles, needle_lists, trial.random.chance(0.5)));
  }
}

// A backend may skip the work for a list that is in order, so it has to notice one item that is not.
void check_nearly_sorted(Trial& trial) {
  const Lists lists(shape_of_counts({300, 5000, 300001}));
  for (const serrate_dtype dtype : {SERRATE_INT64, SERRATE_FLOAT32}) {
    const SharedColumn values = share(make_values(trial.random, dtype, lists.length));
    const Column sorted = expected_of(trial, sort_call(values, lists, false, false))[0];
    for (const int64_t moved : {int64_t{0}, int64_t{1}, int64_t{5300 + 65536}, lists.length - 1}) {
      Column given = sorted;
      given.set_bits(moved, sorted.bits(moved == 0 ? 0 : 150));
      for (const bool positions : {false, true}) {
        compare(trial, fmt::format("item {} moved", moved), sort_call(share(given), lists, false, positions));
      }
    }
  }
}

void check_scatter(Trial& trial) {
  for (const int64_t length : {0, 1, 33, 1025, 200001}) {
    std::vector<int64_t> positions(length);
    std::iota(positions.begin(), positions.end(), -length / 8);
    for (int64_t i = length - 1; i > 0; --i) std::swap(positions[i], positions[trial.random.between(0, i)]);
    for (int64_t i = 5; i < length; i += 9)
      positions[i] = trial.random.pick(std::array{INT64_MIN, INT64_MAX, 1L << 32});
    for (const int64_t room : {int64_t{0}, length / 2, length + 3}) {
      compare(trial, fmt::format("{} items into {}", length, room),
              scatter_call(share(make_values(trial.random, SERRATE_INT64, length)), share({SERRATE_INT64, positions}),
                           share(make_values(trial.random, SERRATE_INT64, room))));
    }
  }
}

const bool kRegistered = add_shape_cases("reduce", check_reduce) && add_shape_cases("scan", check_scan) &&
                         add_shape_cases("compact", check_compact) && add_shape_cases("sort", check_sort) &&
                         add_shape_cases("search", check_search) &&
                         add_case({.cell = "reduce", .part = "long_neighbours", .body = check_long_neighbours}) &&
                         add_case({.cell = "reduce", .part = "columns", .body = check_columns}) &&
                         add_case({.cell = "reduce", .part = "giant_complex", .body = check_giant_complex_products}) &&
                         add_case({.cell = "sort", .part = "key_ranges", .body = check_key_ranges}) &&
                         add_case({.cell = "sort", .part = "nearly_sorted", .body = check_nearly_sorted}) &&
                         add_case({.cell = "scatter", .part = "random", .body = check_scatter});

}  // namespace
}  // namespace serrate::matrix
