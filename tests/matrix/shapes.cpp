// Divisions of items into lists.
#include <algorithm>
#include <cmath>
#include <serrate/sdk/fold.hpp>
#include <stdexcept>

#include "samples.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;
using Counts = std::vector<int64_t>;

int64_t scaled(double count, double scale) { return std::max<int64_t>(1, std::llround(count * scale)); }

Shape shuffled(Random& random, Counts counts) {
  for (int64_t i = std::ssize(counts) - 1; i > 0; --i) std::swap(counts[i], counts[random.between(0, i)]);
  return shape_of_counts(counts);
}

Shape around(Random& random, const Counts& thresholds) {
  Counts counts;
  for (const int64_t length : thresholds) counts.insert(counts.end(), {length - 1, length, length + 1, 0, 2});
  return shuffled(random, counts);
}

Shape poisson_lists(Random& random, double mean, int64_t count) {
  Counts counts(count);
  for (int64_t& length : counts) length = random.poisson(mean);
  return shape_of_counts(counts);
}

Shape every_short_length(Random& random, double /*scale*/) {
  Counts counts;
  for (int64_t length = 0; length <= 140; ++length) counts.insert(counts.end(), length <= 34 ? 8 : 1, length);
  return shuffled(random, counts);
}

Shape empty_runs(Random& random, double scale) {
  Counts counts;
  for (int run = 0; run < 12; ++run) {
    counts.insert(counts.end(), scaled(run % 4 == 0 ? 9000 : 300, scale) + random.between(0, 64), 0);
    for (int64_t left = random.between(1, 200); left > 0; --left) counts.push_back(random.between(0, 12));
  }
  counts.insert(counts.end(), scaled(5000, scale), 0);
  return shape_of_counts(counts);
}

Shape giant_among_empty(Random& random, double scale) {
  Counts counts(scaled(3000, scale), 0);
  counts[random.between(0, std::ssize(counts) - 1)] = scaled(300000, scale) + random.between(0, 999);
  return shape_of_counts(counts);
}

Shape heavy_tail(Random& random, double scale) {
  Counts counts(scaled(6000, scale));
  for (int64_t& length : counts) length = std::min(20000.0, std::pow(1 - random.uniform(), -1 / 0.9) - 1);
  counts.insert(counts.end(), {scaled(70000, scale), scaled(9000, scale)});
  return shuffled(random, counts);
}

struct Recipe {
  const char* name;
  Shape (*make)(Random& random, double scale);
};

constexpr Recipe kRecipes[] = {
    {"flat_empty", [](Random&, double) { return Shape{}; }},
    {"flat_tiny", [](Random& random, double) { return Shape{random.between(1, 40)}; }},
    {"flat_medium", [](Random& random, double) { return Shape{random.between(1000, 9000)}; }},
    {"flat_large", [](Random& random, double scale) { return Shape{scaled(280000, scale) + random.between(0, 999)}; }},
    {"no_lists", [](Random&, double) { return shape_of_counts({}); }},
    {"all_empty", [](Random&, double scale) { return shape_of_counts(Counts(scaled(5000, scale), 0)); }},
    {"tiny", [](Random& random, double) { return poisson_lists(random, 3, 5); }},
    {"singletons", [](Random&, double scale) { return shape_of_counts(Counts(scaled(8192, scale), 1)); }},
    {"aligned", [](Random&, double scale) { return shape_of_counts(Counts(scaled(160, scale), 256)); }},
    {"empty_runs", empty_runs},
    {"poisson_1", [](Random& random, double scale) { return poisson_lists(random, 1, scaled(40000, scale)); }},
    {"poisson_5", [](Random& random, double scale) { return poisson_lists(random, 5, scaled(30000, scale)); }},
    {"poisson_25", [](Random& random, double scale) { return poisson_lists(random, 25, scaled(1500, scale)); }},
    {"poisson_100", [](Random& random, double scale) { return poisson_lists(random, 100, scaled(500, scale)); }},
    {"short_lengths", every_short_length},
    {"thresholds",
     [](Random& random, double) {
       return around(random, {32, 64, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, sdk::kShortList,
                              sdk::kFoldChunk, 5 * sdk::kFoldChunk, sdk::kScanBlock});
     }},
    {"long_thresholds",
     [](Random& random, double) {
       return around(random, {8192, sdk::kScanBlock * sdk::kScanBlock, 32768, 65536});
     }},
    {"giant_among_empty", giant_among_empty},
    {"heavy_tail", heavy_tail},
};

}  // namespace

std::vector<std::string> shape_names() {
  std::vector<std::string> names;
  for (const Recipe& recipe : kRecipes) names.emplace_back(recipe.name);
  return names;
}

Shape make_shape(Random& random, const std::string& name, double scale) {
  for (const Recipe& recipe : kRecipes) {
    if (name == recipe.name) return recipe.make(random, scale);
  }
  throw std::invalid_argument("no shape " + name);
}

Shape shape_of_counts(const Counts& counts) {
  Shape shape{0, {0}};
  for (const int64_t count : counts) shape.offsets.push_back(shape.length += count);
  return shape;
}

Shape divide_randomly(Random& random, int64_t length) {
  Counts counts;
  for (int64_t left = length; left > 0; left -= counts.back()) {
    counts.push_back(std::min(left, random.between(0, random.chance(0.005) ? 3000 : 6)));
  }
  counts.insert(counts.end(), random.between(0, 3), 0);
  return shape_of_counts(counts);
}

}  // namespace serrate::matrix
