// Kernel calls like the engine's, which any plugin can run on arrays in its own memory.
#pragma once

#include <serrate/plugin.h>

#include <array>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace tuning {

struct Plugin {
  explicit Plugin(const std::string& path);

  template <class... Parameters, class... Arguments>
  void call(serrate_status (*serrate_plugin_table::*function)(Parameters...), Arguments... arguments) const {
    serrate_error error{};
    if ((table->*function)(context, arguments..., &error) != SERRATE_OK) throw std::runtime_error(error.message);
  }

  const serrate_plugin_table* table = nullptr;
  serrate_context* context = nullptr;
};

enum Shape { kMean5, kMean100, kMean10000, kPareto, kPairs, kTriples, kShapes };
inline constexpr std::array<const char*, kShapes> kShapeNames = {"mean 5", "mean 100", "mean 10000",
                                                                 "Pareto", "pairs",    "triples"};

/// The most items in a list of kMean5, whose pairs and triples make the last two shapes.
inline constexpr int kMostMembers = 40;
/// The table of members has two columns for pairs and three for triples, in an order that serves lists of any length.
inline constexpr int kTableRows = kMostMembers * (kMostMembers - 1) * (kMostMembers - 2) / 6;

struct Operands {
  std::int64_t length;  ///< The items in `lists`.
  serrate_lists lists;
  const float* x;  ///< Uniform in 0 to 1, as is y.
  const float* y;
  std::int64_t array_length;    ///< Of x and y.
  const std::int64_t* members;  ///< The offsets of kMean5.
  const std::int64_t* table;    ///< A column of kTableRows for each member.
  std::array<void*, 2> outputs;
};

struct Outcome {
  double bytes_read;
  std::array<std::int64_t, 2> bytes_written;
};

struct Workload {
  std::string name;
  Shape shape;
  /// Whether the outputs for the first lists are the start of those for all.
  bool is_local;
  std::function<Outcome(const Plugin&, const Operands&)> run;
};

std::vector<Workload> workloads();

}  // namespace tuning
