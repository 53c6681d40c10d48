// The histogram kernel.
#include <fmt/format.h>

#include <cmath>
#include <serrate/sdk/histogram.hpp>

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

constexpr double kLow = -30.1;
constexpr double kHigh = 70.3;

// Every third value is an edge or its neighbour, where the estimate of the bin can be one out.
Column near_edges(Random& random, serrate_dtype type, int64_t length, int64_t bins) {
  Column column = make_values(random, type, length);
  const sdk::UniformBins uniform(bins, kLow, kHigh);
  for (int64_t i = 0; i < length; i += 3) {
    const double edge = uniform.edge(random.between(0, bins));
    const std::uint64_t bits = type == SERRATE_FLOAT32 ? sdk::to_word(static_cast<float>(edge)) : sdk::to_word(edge);
    column.set_bits(i, bits + random.between(-1, 1));
  }
  return column;
}

void check_bins(Trial& trial, int64_t bins) {
  // Each slot of a weighted histogram takes 1.6 kB.
  constexpr int64_t kMostWeightedBins = 2000;
  for (const int64_t length : {0, 5, 1025, trial.full ? 3000001 : 120001}) {
    const SharedColumn flags = share(make_flags(trial.random, length, 0.6));
    const SharedColumn weights = share(make_values(trial.random, SERRATE_FLOAT64, length));
    for (const serrate_dtype type : {SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64}) {
      Column values = type == SERRATE_INT64 ? make_integers(trial.random, length, -3, bins + 4)
                                            : near_edges(trial.random, type, length, bins);
      for (int64_t i = 1; i < length; i += 17) values.set_bits(i, trial.random.pick(special_values(type)));
      Program program{Lists(Shape{length})};
      program.results = {program.load(share(values))};
      const std::string what = fmt::format("{} items of {}", length, dtype_name(type));
      compare(trial, what, histogram_call(program, bins, kLow, kHigh));
      program.present = program.load(flags);
      compare(trial, what + ", some absent", histogram_call(program, bins, kLow, kHigh));
      if (bins > kMostWeightedBins) continue;
      if (trial.random.chance(0.5)) program.present = SERRATE_NO_VALUE;
      program.results.push_back(program.load(weights));
      compare(trial, what + ", weighted", histogram_call(program, bins, kLow, kHigh));
    }
  }
}

// Edges are rare here, so that a backend which looks closely only near them has to notice each one.
void check_ranges(Trial& trial) {
  constexpr int64_t kLength = 40000;
  constexpr int64_t kBins = 37;
  const std::pair<double, double> ranges[] = {{0, 1},      {-0.7, 2.3},    {1e9, 1e9 + 1e-3}, {-1e-300, 1e-301},
                                              {0, 1e-305}, {-1e300, 3e300}};
  for (const auto& [low, high] : ranges) {
    const sdk::UniformBins uniform(kBins, low, high);
    Column values(SERRATE_FLOAT64, kLength);
    for (int64_t i = 0; i < kLength; ++i) {
      const std::uint64_t anywhere = sdk::to_word(low + (high - low) * (1.2 * trial.random.uniform() - 0.1));
      const std::uint64_t edge = sdk::to_word(uniform.edge(trial.random.between(0, kBins)));
      values.set_bits(i, trial.random.chance(0.01) ? edge + trial.random.between(-3, 3) : anywhere);
    }
    Program program{Lists(Shape{kLength})};
    program.results = {program.load(share(values))};
    compare(trial, fmt::format("from {} to {}", low, high), histogram_call(program, kBins, low, high));
  }
}

// The same in float32, where a backend may estimate the bin with less precision.
void check_narrow_ranges(Trial& trial) {
  constexpr int64_t kLength = 40000;
  const std::pair<double, double> ranges[] = {{0, 200},  {-0.7, 2.3},     {0.1, 0.4},
                                              {90, 110}, {1e6, 1e6 + 50}, {0, 1e-40}};
  for (const auto& [low, high] : ranges) {
    const int64_t bins = trial.random.between(1, 500);
    const sdk::UniformBins uniform(bins, low, high);
    Column values(SERRATE_FLOAT32, kLength);
    for (int64_t i = 0; i < kLength; ++i) {
      const auto anywhere = static_cast<float>(low + (high - low) * (1.2 * trial.random.uniform() - 0.1));
      const auto edge = static_cast<float>(uniform.edge(trial.random.between(0, bins)));
      values.set_bits(i, trial.random.chance(0.03)   ? sdk::to_word(edge) + trial.random.between(-3, 3)
                         : trial.random.chance(0.01) ? trial.random.pick(special_values(SERRATE_FLOAT32))
                                                     : sdk::to_word(anywhere));
    }
    Program program{Lists(Shape{kLength})};
    program.results = {program.load(share(values))};
    compare(trial, fmt::format("{} bins from {} to {}", bins, low, high), histogram_call(program, bins, low, high));
  }
}

void check_one_slot(Trial& trial) {
  Program program{Lists(Shape{300000})};
  program.results = {program.integer(2)};
  compare(trial, "counts", histogram_call(program, 3));
  program.results.push_back(program.constant(SERRATE_FLOAT64, sdk::to_word(std::nextafter(-2.0, 0.0))));
  compare(trial, "weights with every digit full", histogram_call(program, 3));
}

// A backend may keep the limbs of common weights apart, so these cross every boundary between limbs near 1.
void check_magnitudes(Trial& trial) {
  constexpr int64_t kLength = 100000;
  for (const int64_t bins : {3, 262, 263}) {
    Column weights(SERRATE_FLOAT64, kLength);
    for (int64_t i = 0; i < kLength; ++i) {
      const auto exponent = static_cast<int>(trial.random.between(-140, 110));
      weights.set_bits(i, sdk::to_word(std::ldexp(trial.random.uniform() - 0.5, exponent)));
    }
    Program program{Lists(Shape{kLength})};
    program.results = {program.load(share(make_integers(trial.random, kLength, 0, bins + 1))),
                       program.load(share(weights))};
    compare(trial, fmt::format("{} bins", bins), histogram_call(program, bins));
  }
}

const bool kRegistered = [] {
  for (const int64_t bins : {1, 7, 100, 318, 510, 2000, 4094, 8190, 20000, 150000}) {
    add_case({.cell = "histogram", .part = fmt::format("bins_{}", bins), .body = [bins](Trial& trial) {
                check_bins(trial, bins);
              }});
  }
  add_case({.cell = "histogram", .part = "magnitudes", .body = check_magnitudes});
  add_case({.cell = "histogram", .part = "ranges", .body = check_ranges});
  add_case({.cell = "histogram", .part = "ranges in float32", .body = check_narrow_ranges});
  return add_case({.cell = "histogram", .part = "one_slot", .body = check_one_slot});
}();

}  // namespace
}  // namespace serrate::matrix
