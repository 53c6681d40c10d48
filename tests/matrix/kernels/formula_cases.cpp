// Every kernel past 2^31 and 2^32, on inputs and results that have a formula, since the reference would take hours.
//
// The cases named "formulas" are the same with few items. They always run, and so prove the formulas on the reference.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <serrate/sdk/types.hpp>

#include "base/resources.hpp"
#include "base/text.hpp"
#include "remote.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;
using Table = serrate_plugin_table;

// A count is this far past its power of two: a multiple of 32, and of no tile's size.
constexpr int64_t kPast = 4960;
constexpr int64_t kTail = 1000;
// Primes, so that an index that has lost its high bits gives another value.
constexpr Sequence kByte{.modulus = 251};
constexpr Sequence kOtherByte{.modulus = 241};
constexpr serrate_lists kWhole{nullptr, 1};

// A giant list, which passes the power of two by itself, an empty one, and one of kTail items.
serrate_lists giant_and_tail(Remote& remote, int64_t count) {
  return remote.lists({0, count - kTail, count - kTail, count});
}

int64_t rank_in_giant_or_tail(int64_t index, int64_t count) { return index % (count - kTail); }

// `count` lists, of which every 32nd has two items and the others none.
struct SparsePairs {
  SparsePairs(Remote& remote, int64_t count)
      : lists{remote.generate(SERRATE_INT64, count + 1, {.divisor = 32, .scale = 2}).integers(), count},
        length(count / 16) {}

  serrate_lists lists;
  int64_t length;
};

// A program whose result is a sequence of the item's index.
Program counting(int64_t length, serrate_dtype type, const Sequence& sequence = {}) {
  Program program{Lists(Shape{length})};
  program.results = {
      program.convert(SERRATE_OP_CAST, type, sequence.write(program, program.position(SERRATE_OP_INDEX)))};
  return program;
}

RemoteArray map(Remote& remote, const Program& program, const serrate_lists& lists, serrate_dtype dtype) {
  RemoteArray result = remote.output(dtype, program.lists.length);
  const serrate_output output{result.data, dtype};
  remote.launch(&Table::map, serrate_map_args{sizeof(serrate_map_args), remote.program(program, lists), &output});
  return result;
}

void map_items(Remote& remote, int64_t count) {
  const RemoteArray bytes = remote.generate(SERRATE_UINT8, count, kByte);
  const Sequence backwards{.times = -1, .plus = count - 1};
  Program program{Lists(Shape{count})};
  const int gathered = program.gather(bytes.name, backwards.write(program, program.position(SERRATE_OP_INDEX)));
  int total = program.apply(SERRATE_OP_SUBTRACT, program.load(bytes.name), gathered);
  total = program.apply(SERRATE_OP_ADD, total, kOtherByte.write(program, program.position(SERRATE_OP_RANK)));
  program.results = {program.apply(SERRATE_OP_ADD, total, program.position(SERRATE_OP_LIST))};
  remote.expect("load - gather + rank + list", map(remote, program, giant_and_tail(remote, count), SERRATE_UINT8),
                [&](int64_t i) {
                  return kByte(i) - kByte(backwards(i)) + kOtherByte(rank_in_giant_or_tail(i, count)) +
                         (i < count - kTail ? 0 : 2);
                });
}

void map_lists(Remote& remote, int64_t count) {
  const SparsePairs pairs(remote, count);
  Program program{Lists(Shape{pairs.length})};
  const int list = program.position(SERRATE_OP_LIST);
  program.results = {program.apply(SERRATE_OP_ADD, list, program.position(SERRATE_OP_RANK))};
  remote.expect("list + rank", map(remote, program, pairs.lists, SERRATE_INT64),
                [](int64_t i) { return i / 2 * 32 + 31 + i % 2; });
}

RemoteArray scan(Remote& remote, const Program& program, const serrate_lists& lists, bool leading_zero = false) {
  RemoteArray result = remote.output(program.type_of(program.results[0]), program.lists.length + leading_zero);
  remote.launch(&Table::scan, serrate_scan_args{sizeof(serrate_scan_args), remote.program(program, lists), lists,
                                                result.data, leading_zero});
  return result;
}

// 0 + 1 + ... + (count - 1), wrapped.
int64_t triangle(std::uint64_t count) { return count % 2 == 0 ? count / 2 * (count - 1) : (count - 1) / 2 * count; }

void scan_items(Remote& remote, int64_t count) {
  remote.expect("sums of indexes", scan(remote, counting(count, SERRATE_INT64), kWhole, true), triangle);
}

// 1 for every 1,024th item and otherwise 0, so that float32 sums are exact in any order.
constexpr Sequence kSparseOnes{.plus = 1023, .modulus = 1024, .divisor = 1023};
int64_t ones_before(int64_t index) { return (index + 1023) / 1024; }

void scan_giant_list(Remote& remote, int64_t count) {
  remote.expect("sums of floats",
                scan(remote, counting(count, SERRATE_FLOAT32, kSparseOnes), giant_and_tail(remote, count)),
                [&](int64_t i) { return ones_before(i + 1) - ones_before(i - rank_in_giant_or_tail(i, count)); });
}

void scan_lists(Remote& remote, int64_t count) {
  const SparsePairs pairs(remote, count);
  remote.expect("sums of indexes", scan(remote, counting(pairs.length, SERRATE_INT64), pairs.lists),
                [](int64_t i) { return i % 2 == 0 ? i : 2 * i - 1; });
}

// Keeps all items but one.
void check_compact(Remote& remote, int64_t length, const serrate_lists& lists, const Expected& offset) {
  constexpr int64_t kDropped = 7;
  Program program = counting(length, SERRATE_INT64, kByte);
  program.present = program.apply(SERRATE_OP_NOT_EQUAL, program.position(SERRATE_OP_INDEX), program.integer(kDropped));
  const RemoteArray bytes = remote.output(SERRATE_UINT8, length);
  const RemoteArray offsets = remote.output(SERRATE_INT64, lists.count + 1);
  const serrate_output output{bytes.data, bytes.dtype};
  int64_t kept = -1;
  remote.launch(&Table::compact, serrate_compact_args{sizeof(serrate_compact_args), remote.program(program, lists),
                                                      &output, lists, offsets.integers(), &kept});
  remote.expect("the number kept", kept, length - 1);
  remote.expect("the new offsets", offsets,
                [&](int64_t list) { return offset(list) - (offset(list) > kDropped ? 1 : 0); });
  remote.expect("the kept items", {bytes.data, length - 1, bytes.dtype},
                [](int64_t i) { return kByte(i < kDropped ? i : i + 1); });
}

void compact_items(Remote& remote, int64_t count) {
  check_compact(remote, count, giant_and_tail(remote, count), [&](int64_t list) {
    return list == 0 ? 0 : list == 3 ? count : count - kTail;
  });
}

void compact_lists(Remote& remote, int64_t count) {
  const SparsePairs pairs(remote, count);
  check_compact(remote, pairs.length, pairs.lists, [](int64_t list) { return list / 32 * 2; });
}

RemoteArray reduce(Remote& remote, const Program& program, const serrate_lists& lists, serrate_reducer reducer) {
  const bool gives_rank = reducer == SERRATE_REDUCE_ARGMIN || reducer == SERRATE_REDUCE_ARGMAX;
  RemoteArray result = remote.output(gives_rank ? SERRATE_INT64 : program.type_of(program.results[0]), lists.count);
  remote.launch(&Table::reduce, serrate_reduce_args{sizeof(serrate_reduce_args), remote.program(program, lists), lists,
                                                    result.data, nullptr, reducer});
  return result;
}

Expected these(std::vector<int64_t> items) {
  return [items = std::move(items)](int64_t index) { return items.at(index); };
}

void reduce_items(Remote& remote, int64_t count) {
  const int64_t giant = count - kTail;
  const serrate_lists lists = giant_and_tail(remote, count);
  remote.expect("sum of indexes", reduce(remote, counting(count, SERRATE_INT64), lists, SERRATE_REDUCE_SUM),
                these({triangle(giant), 0, kTail * giant + triangle(kTail)}));
  remote.expect("argmin of negated indexes",
                reduce(remote, counting(count, SERRATE_FLOAT64, {.scale = -1}), lists, SERRATE_REDUCE_ARGMIN),
                these({giant - 1, -1, kTail - 1}));
}

// A backend may reduce a plain array without running a program.
void reduce_giant_list(Remote& remote, int64_t count) {
  const int64_t giant = count - kTail;
  const serrate_lists lists = giant_and_tail(remote, count);
  const RemoteArray steps = remote.generate(SERRATE_FLOAT32, count, {.divisor = 1024});
  const Program program = loading(Lists(Shape{count}), {steps.name});
  remote.expect("argmax", reduce(remote, program, lists, SERRATE_REDUCE_ARGMAX),
                these({(giant - 1) / 1024 * 1024, -1, (count - 1) / 1024 * 1024 - giant}));
  remote.expect("sum", reduce(remote, counting(count, SERRATE_FLOAT32, kSparseOnes), lists, SERRATE_REDUCE_SUM),
                these({ones_before(giant), 0, ones_before(count) - ones_before(giant)}));
}

void reduce_lists(Remote& remote, int64_t count) {
  const SparsePairs pairs(remote, count);
  remote.expect("sums", reduce(remote, counting(pairs.length, SERRATE_FLOAT32, kByte), pairs.lists, SERRATE_REDUCE_SUM),
                [](int64_t list) { return list % 32 == 31 ? kByte(list / 16 - 1) + kByte(list / 16) : 0; });
}

RemoteArray sort(Remote& remote, const RemoteArray& values, const serrate_lists& lists, bool positions) {
  RemoteArray result = remote.output(positions ? SERRATE_INT64 : values.dtype, values.length);
  remote.launch(
      &Table::sort,
      serrate_sort_args{
          sizeof(serrate_sort_args), {values.data, values.length, values.dtype}, lists, result.data, 0, positions});
  return result;
}

// Each value four times, in order but for a rotation.
void sort_items(Remote& remote, int64_t count) {
  const int64_t turn = count / 12 * 4;
  const RemoteArray values = remote.generate(SERRATE_INT32, count, {.plus = turn, .modulus = count, .divisor = 4});
  remote.expect("positions", sort(remote, values, kWhole, true), Sequence{.plus = count - turn, .modulus = count});
}

// The giant list has each value four times, shuffled by a prime step.
void sort_giant_list(Remote& remote, int64_t count) {
  const int64_t giant = count - kTail;
  const Sequence shuffled{.times = 33554467, .modulus = giant, .divisor = 4};
  std::vector<int64_t> tail;
  for (int64_t i = giant; i < count; ++i) tail.push_back(shuffled(i));
  std::ranges::sort(tail);
  remote.expect("values",
                sort(remote, remote.generate(SERRATE_INT32, count, shuffled), giant_and_tail(remote, count), false),
                [&](int64_t i) { return i < giant ? i / 4 : tail[i - giant]; });
}

void sort_lists(Remote& remote, int64_t count) {
  const SparsePairs pairs(remote, count);
  constexpr Sequence kValues{.times = 100, .modulus = 251};
  remote.expect("values", sort(remote, remote.generate(SERRATE_INT32, pairs.length, kValues), pairs.lists, false),
                [&](int64_t i) {
                  return i % 2 == 0 ? std::min(kValues(i), kValues(i + 1)) : std::max(kValues(i - 1), kValues(i));
                });
}

void scatter_items(Remote& remote, int64_t count) {
  const Sequence backwards{.times = -1, .plus = count - 1};
  const RemoteArray many = remote.generate(SERRATE_INT64, count, backwards);
  const RemoteArray few = remote.output(SERRATE_INT64, 2 * kPast);
  remote.launch(&Table::scatter, serrate_scatter_args{sizeof(serrate_scatter_args), many.integers(), many.integers(),
                                                      count, few.integers(), few.length});
  remote.expect("the last of many items", few, Sequence{});
  const RemoteArray positions = remote.generate(SERRATE_INT64, few.length, {.plus = count - few.length});
  remote.launch(&Table::scatter, serrate_scatter_args{sizeof(serrate_scatter_args), positions.integers(),
                                                      positions.integers(), few.length, many.integers(), count});
  remote.expect("the last of many positions", many,
                [&](int64_t i) { return i < count - few.length ? backwards(i) : i; });
}

RemoteArray search(Remote& remote, const RemoteArray& sorted, const RemoteArray& needles, const serrate_lists& lists) {
  RemoteArray result = remote.output(SERRATE_INT64, needles.length);
  remote.launch(&Table::search,
                serrate_search_args{sizeof(serrate_search_args), sorted.integers(), sorted.length, lists,
                                    needles.integers(), needles.length, lists, result.integers(), 1});
  return result;
}

void search_items(Remote& remote, int64_t count) {
  const Sequence spread{.times = 33554467, .plus = count - 1, .modulus = count};
  const RemoteArray sorted = remote.generate(SERRATE_INT64, count, {});
  remote.expect("ranks all over", search(remote, sorted, remote.generate(SERRATE_INT64, kPast, spread), kWhole),
                [&](int64_t i) { return spread(i) + 1; });
  const Sequence last{.plus = count - 2 * kPast};
  remote.expect("the last ranks", search(remote, sorted, remote.generate(SERRATE_INT64, 2 * kPast, last), kWhole),
                [&](int64_t i) { return last(i) + 1; });
}

void search_needles(Remote& remote, int64_t count) {
  const RemoteArray sorted = remote.generate(SERRATE_INT64, 200, {});
  remote.expect("ranks", search(remote, sorted, remote.generate(SERRATE_INT64, count, kByte), kWhole),
                [&](int64_t i) { return std::min(kByte(i) + 1, sorted.length); });
}

void search_lists(Remote& remote, int64_t count) {
  const SparsePairs pairs(remote, count);
  const RemoteArray items = remote.generate(SERRATE_INT64, pairs.length, {});
  remote.expect("ranks", search(remote, items, items, pairs.lists), [](int64_t i) { return i % 2 + 1; });
}

RemoteArray histogram(Remote& remote, const Program& program, int64_t bins, double high = 1) {
  RemoteArray result = remote.output(SERRATE_INT64, bins + 2);
  remote.launch(&Table::histogram, serrate_histogram_args{sizeof(serrate_histogram_args), remote.program(program), bins,
                                                          0, high, result.integers()});
  return result;
}

void histogram_items(Remote& remote, int64_t count) {
  const int64_t giant = count - kTail;
  remote.expect("counts", histogram(remote, counting(count, SERRATE_FLOAT64), 2, 2 * static_cast<double>(giant)),
                these({0, giant, kTail, 0}));
}

void histogram_bins(Remote& remote, int64_t count) {
  const Program last = counting(2 * kPast, SERRATE_INT64, {.times = -1, .plus = count + 1});
  remote.expect("counts", histogram(remote, last, count),
                [&](int64_t slot) { return slot > count + 1 - 2 * kPast ? 1 : 0; });
}

// Each copy moves the bytes along by one, so none can be left out.
void copy_items(Remote& remote, int64_t count) {
  const RemoteArray first = remote.generate(SERRATE_UINT8, count, kByte);
  const RemoteArray second = remote.output(SERRATE_UINT8, count - 1);
  remote.copy(second.data, static_cast<char*>(first.data) + 1, second.length, SERRATE_COPY_WITHIN);
  remote.expect("a copy within", second, Sequence{.plus = 1, .modulus = kByte.modulus});
  const GuardedBytes host(second.length, Side::end);
  remote.copy(host.bytes().data(), second.data, second.length, SERRATE_COPY_TO_HOST);
  remote.copy(first.data, host.bytes().data(), second.length, SERRATE_COPY_FROM_HOST);
  remote.expect("a copy to the host and back", first, [&](int64_t i) { return kByte(std::min(i + 1, count - 1)); });
}

struct Formula {
  const char* cell;
  const char* part;
  /// For each item or list, with room for the scratch memory of a backend on the host.
  int bytes;
  void (*check)(Remote&, int64_t count);
};

constexpr Formula kFormulas[] = {{"map", "items", 3, map_items},
                                 {"map", "lists", 10, map_lists},
                                 {"scan", "items", 9, scan_items},
                                 {"scan", "giant_list", 5, scan_giant_list},
                                 {"scan", "lists", 10, scan_lists},
                                 {"compact", "items", 3, compact_items},
                                 {"compact", "lists", 18, compact_lists},
                                 {"reduce", "items", 1, reduce_items},
                                 {"reduce", "giant_list", 5, reduce_giant_list},
                                 {"reduce", "lists", 14, reduce_lists},
                                 {"sort", "items", 36, sort_items},
                                 {"sort", "giant_list", 24, sort_giant_list},
                                 {"sort", "lists", 10, sort_lists},
                                 {"scatter", "items", 9, scatter_items},
                                 {"search", "items", 9, search_items},
                                 {"search", "needles", 17, search_needles},
                                 {"search", "lists", 10, search_lists},
                                 {"histogram", "items", 1, histogram_items},
                                 {"histogram", "bins", 9, histogram_bins},
                                 {"copy", "items", 4, copy_items}};

// Linux grants more than it has, and ends the process when that is used.
int64_t free_host_memory() {
  trim_host_memory();
  std::ifstream file("/proc/meminfo");
  std::string word;
  while (file >> word && word != "MemAvailable:") {
  }
  int64_t kilobytes = 0;
  return file >> kilobytes ? std::min(kilobytes * 1024, resources::usable_memory()) : resources::usable_memory();
}

void check_huge(Trial& trial, const Formula& formula, int64_t count) {
  const Subject& subject = trial.fastest();
  const int space = subject.table->memory_space;
  // Private memory may be the host's too, and its kernels may work on copies.
  const bool uses_host = (space != SERRATE_MEMORY_CUDA && space != SERRATE_MEMORY_ROCM) || formula.check == copy_items;
  const auto size = [](int64_t bytes) { return byte_size(static_cast<double>(bytes)); };
  const int64_t needed = count * formula.bytes * (space == SERRATE_MEMORY_PRIVATE ? 2 : 1);
  if (const int64_t room = free_host_memory(); uses_host && needed > room) {
    GTEST_SKIP() << "it needs " << size(needed) << " of memory, and " << size(room) << " is free";
  }
  try {
    Remote remote(trial, subject);
    formula.check(remote, count);
  } catch (const CallFailed& failure) {
    if (failure.status != SERRATE_OUT_OF_MEMORY) throw;
    GTEST_SKIP() << "it needs up to " << size(count * formula.bytes) << " of memory: " << failure.what();
  } catch (const std::bad_alloc&) {
    GTEST_SKIP() << "it needs " << size(count * formula.bytes) << " of memory, which the system refused";
  }
}

const bool kRegistered = [] {
  for (const Formula& formula : kFormulas) {
    add_case({.cell = formula.cell, .part = fmt::format("formulas/{}", formula.part), .body = [&formula](Trial& trial) {
                for (const Subject& subject : trial.subjects) {
                  Remote remote(trial, subject);
                  formula.check(remote, (1 << 16) + kPast);
                }
              }});
    for (const int power : {31, 32}) {
      add_case(
          {.cell = formula.cell,
           .part = fmt::format("2^{}/{}", power, formula.part),
           .full_only = true,
           .runs_alone = true,
           .body = [&formula, power](Trial& trial) { check_huge(trial, formula, (int64_t{1} << power) + kPast); }});
    }
  }
  return true;
}();

}  // namespace
}  // namespace serrate::matrix
