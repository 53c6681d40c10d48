// Results worked out from the contract rather than by a backend, so that these cases judge the reference too.
#include <limits>
#include <serrate/sdk/fold.hpp>

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

Column integers(const std::vector<int64_t>& items) { return {SERRATE_INT64, items}; }
Column floats(const std::vector<float>& items) { return {SERRATE_FLOAT32, items}; }

Program loading(const Lists& lists, Column column) { return matrix::loading(lists, {share(std::move(column))}); }

void check_map(Trial& trial) {
  Program program(Lists(shape_of_counts({3, 0, 1})));
  const int a = program.load(share(integers({7, -7, INT64_MIN, 1})));
  const int b = program.load(share(integers({-2, 2, -1, 0})));
  const int x = program.load(share(floats({4, -1, 1e30F, -0.0F})));
  program.results = {program.apply(SERRATE_OP_FLOOR_DIVIDE, a, b),
                     program.apply(SERRATE_OP_REMAINDER, a, b),
                     program.convert(SERRATE_OP_CAST, SERRATE_INT64, x),
                     program.apply(SERRATE_OP_DIVIDE, x, x),
                     program.gather(share(floats({10, 20})), b),
                     program.position(SERRATE_OP_LIST),
                     program.position(SERRATE_OP_RANK)};
  expect_outputs(trial, "map", map_call(program),
                 {integers({-4, -4, INT64_MIN, 0}), integers({-1, 1, 0, 0}), integers({4, -1, INT64_MAX, 0}),
                  floats({1, 1, 1, kNan}), floats({0, 0, 0, 10}), integers({0, 0, 0, 2}), integers({0, 1, 2, 0})});
}

void check_reduce(Trial& trial) {
  const Lists lists(shape_of_counts({3, 0, 2, 2, 1}));
  const Program program = loading(lists, floats({1e8F, 1, -1e8F, -kNan, 2, -0.0F, 0, -kNan}));
  const auto expect = [&](const char* what, serrate_reducer reducer, const Column& expected) {
    expect_outputs(trial, what, reduce_call(program, lists, reducer), {expected});
  };
  expect("sum", SERRATE_REDUCE_SUM, floats({0, 0, kNan, 0, kNan}));
  expect("product", SERRATE_REDUCE_PRODUCT, floats({-1e8F * 1e8F, 1, kNan, -0.0F, kNan}));
  expect("max", SERRATE_REDUCE_MAX, floats({1e8F, -kInfinity, 2, -0.0F, -kNan}));
  expect("argmin", SERRATE_REDUCE_ARGMIN, integers({2, -1, 1, 0, 0}));

  // Left to right, 2^24 absorbs each 1. In lanes it absorbs only the 15 that share its own.
  const Lists chunk(Shape{sdk::kFoldChunk});
  std::vector<float> ones(sdk::kFoldChunk, 1);
  ones[0] = 0x1p24F;
  expect_outputs(trial, "sum in lanes", reduce_call(loading(chunk, floats(ones)), chunk, SERRATE_REDUCE_SUM),
                 {floats({0x1p24F + sdk::kFoldChunk - sdk::kFoldChunk / float{sdk::kFoldLanes}})});
}

void check_scan(Trial& trial) {
  const Lists lists(shape_of_counts({2, 0, 2}));
  const Program program = loading(lists, integers({3, 4, INT64_MAX, 1}));
  expect_outputs(trial, "in lists", scan_call(program, lists), {integers({3, 7, INT64_MAX, INT64_MIN})});
  expect_outputs(trial, "whole", scan_call(program, Lists(Shape{4}), true),
                 {integers({0, 3, 7, INT64_MIN + 6, INT64_MIN + 7})});
}

void check_compact(Trial& trial) {
  const Lists lists(shape_of_counts({2, 0, 3, 0}));
  Program program = loading(lists, integers({5, -1, -2, 6, 7}));
  program.present = program.apply(SERRATE_OP_LESS, program.integer(0), program.results[0]);
  expect_outputs(trial, "positive items", compact_call(program, lists),
                 {integers({3}), integers({0, 1, 1, 3, 3}), integers({5, 6, 7})});
}

void check_sort(Trial& trial) {
  const Lists lists(shape_of_counts({5, 0, 2}));
  const SharedColumn values = share(floats({0, 2, kNan, -0.0F, -1, 1, 1}));
  expect_outputs(trial, "ascending values", sort_call(values, lists, false, false),
                 {floats({kNan, -1, 0, -0.0F, 2, 1, 1})});
  expect_outputs(trial, "descending positions", sort_call(values, lists, true, true),
                 {integers({2, 1, 0, 3, 4, 0, 1})});
}

void check_search(Trial& trial) {
  const auto call = [](bool right) {
    return search_call(share(integers({1, 3, 3, 9})), Lists(shape_of_counts({3, 1})), share(integers({3, 0, 10})),
                       Lists(shape_of_counts({2, 1})), right);
  };
  expect_outputs(trial, "left", call(false), {integers({1, 0, 1})});
  expect_outputs(trial, "right", call(true), {integers({3, 0, 1})});
}

void check_scatter(Trial& trial) {
  expect_outputs(
      trial, "scatter",
      scatter_call(share(integers({1, 2, 3, 4})), share(integers({2, -1, 0, 3})), share(integers({7, 8, 9}))),
      {integers({3, 8, 1})});
}

void check_histogram(Trial& trial) {
  const Program program = loading(Lists(Shape{7}), floats({-1, 0, 0.5F, 1, 2, kNan, kInfinity}));
  expect_outputs(trial, "two bins", histogram_call(program, 2, 0, 2), {integers({1, 2, 2, 1})});
}

// The inputs are computed, and the one large output has a byte for each item.
void check_beyond_32_bits(Trial& trial) {
  constexpr int64_t kLength = (int64_t{1} << 31) + 1000;
  constexpr int64_t kFirst = kLength - 3;
  const Lists lists(shape_of_counts({kFirst, 0, 3}));
  Program program(lists);
  const int index = program.position(SERRATE_OP_INDEX);
  program.results = {index};
  expect_outputs(trial, "sum of indexes", reduce_call(program, lists, SERRATE_REDUCE_SUM),
                 {integers({kFirst * (kFirst - 1) / 2, 0, 3 * kFirst + 3})});
  expect_outputs(trial, "argmax of indexes", reduce_call(program, lists, SERRATE_REDUCE_ARGMAX),
                 {integers({kFirst - 1, -1, 2})});
  expect_outputs(trial, "slots", histogram_call(program, 1), {integers({1, 1, 1})});
  program.results = {program.position(SERRATE_OP_LIST)};
  expect_outputs(trial, "items in each list", histogram_call(program, 1), {integers({kFirst, 0, 3})});
  program.results = {index};
  program.present = program.apply(SERRATE_OP_LESS, program.integer(kFirst - 2), index);
  // The indexes end in 0x3e4 to 0x3e7.
  expect_outputs(trial, "the last indexes", compact_call(program, lists, {SERRATE_UINT8}),
                 {integers({4}), integers({0, 1, 1, 4}),
                  Column(SERRATE_UINT8, std::vector<std::uint8_t>{0xe4, 0xe5, 0xe6, 0xe7})});
}

const bool kRegistered = [] {
  const std::pair<const char*, void (*)(Trial&)> checks[] = {
      {"map", check_map},   {"reduce", check_reduce}, {"scan", check_scan},       {"compact", check_compact},
      {"sort", check_sort}, {"search", check_search}, {"scatter", check_scatter}, {"histogram", check_histogram}};
  for (const auto& [cell, body] : checks) add_case({.cell = cell, .part = "known_values", .body = body});
  return add_case({.cell = "context",
                   .part = "beyond_32_bits",
                   .full_only = true,
                   .runs_alone = true,
                   .body = check_beyond_32_bits});
}();

}  // namespace
}  // namespace serrate::matrix
