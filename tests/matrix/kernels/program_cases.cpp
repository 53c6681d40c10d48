// Random programs, up to the ABI's limits, through each kernel that takes one.
#include <fmt/format.h>

#include <algorithm>

#include "call.hpp"

namespace serrate::matrix {
namespace {

using std::int64_t;

using MakeCall = Call (*)(Random& random, const Lists& over, const Lists& lists, int size);

std::pair<Program, std::vector<serrate_dtype>> with_outputs(Random& random, const Lists& over, int size, int least,
                                                            bool with_present) {
  std::vector<serrate_dtype> types(size == SERRATE_MAX_INSTRUCTIONS ? SERRATE_MAX_RESULTS : random.between(least, 8));
  std::vector<serrate_dtype> dtypes(types.size());
  for (std::size_t r = 0; r < types.size(); ++r) {
    types[r] = random.pick(kValueTypes);
    dtypes[r] = random_storage(random, types[r]);
  }
  return {random_program(random, over, size, types, with_present), dtypes};
}

Call random_map(Random& random, const Lists& over, const Lists& /*lists*/, int size) {
  const auto [program, dtypes] = with_outputs(random, over, size, 1, false);
  return map_call(program, dtypes);
}

Call random_compact(Random& random, const Lists& over, const Lists& lists, int size) {
  const auto [program, dtypes] = with_outputs(random, over, size, 0, true);
  return compact_call(program, lists, dtypes);
}

Call random_scan(Random& random, const Lists& over, const Lists& lists, int size) {
  const serrate_dtype type = random.pick(std::array{SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64});
  const bool leading_zero = type == SERRATE_INT64 && random.chance(0.5);
  return scan_call(random_program(random, over, size, {type}, false), leading_zero ? Lists(Shape{over.length}) : lists,
                   leading_zero);
}

Call random_reduce(Random& random, const Lists& over, const Lists& lists, int size) {
  const serrate_dtype type = random.pick(kNumberTypes);
  const bool is_float = type == SERRATE_FLOAT32 || type == SERRATE_FLOAT64;
  const auto reducer = static_cast<serrate_reducer>(
      random.between(0, is_float ? SERRATE_REDUCE_COMPLEX_PRODUCT : SERRATE_REDUCE_ARGMAX));
  const std::vector<serrate_dtype> types(reducer == SERRATE_REDUCE_COMPLEX_PRODUCT ? 2 : 1, type);
  return reduce_call(random_program(random, over, size, types, random.chance(0.5)), lists, reducer);
}

Call random_histogram(Random& random, const Lists& over, const Lists& /*lists*/, int size) {
  std::vector types{random.pick(std::array{SERRATE_INT64, SERRATE_FLOAT32, SERRATE_FLOAT64})};
  if (random.chance(0.3)) types.push_back(SERRATE_FLOAT64);
  return histogram_call(random_program(random, over, size, types, random.chance(0.5)), 100, -20, 20);
}

void check_programs(Trial& trial, MakeCall make_call, int size) {
  // Instructions times items in one call, which keeps the reference backend to a few milliseconds.
  const double work = trial.full ? 2e7 : 1e6;
  for (const std::string& name : shape_names()) {
    const Shape shape = make_shape(trial.random, name, work / size / 150000);
    if (static_cast<double>(shape.length) * size > 4 * work) continue;
    const Lists lists(shape);
    const int64_t relation = trial.random.between(0, 3);
    const Lists over = relation == 0   ? Lists(divide_randomly(trial.random, shape.length))
                       : relation == 1 ? Lists(trial.random.chance(0.5) ? shape : Shape{shape.length})
                                       : lists;
    compare(trial, name, make_call(trial.random, over, lists, size));
  }
}

// Past 2^20 in items and in lists.
void check_large_program(Trial& trial, MakeCall make_call) {
  std::vector<int64_t> counts((1 << 20) + 4097);
  for (int64_t& count : counts) count = trial.random.between(0, 2);
  const Lists lists(shape_of_counts(counts));
  compare(trial, "30 instructions", make_call(trial.random, lists, lists, 30), Effort::once);
}

// Every input and every value is alive at once.
void check_limits(Trial& trial) {
  const Lists lists(make_shape(trial.random, "poisson_5", 0.03));
  Program program(lists);
  std::vector<int> values;
  values.reserve(SERRATE_MAX_INSTRUCTIONS / 2);
  for (int k = 0; k < SERRATE_MAX_INPUTS; ++k) {
    values.push_back(program.load(share(make_values(trial.random, SERRATE_FLOAT64, lists.length, Values::ordinary))));
  }
  while (values.size() < SERRATE_MAX_INSTRUCTIONS / 2) {
    values.push_back(program.apply(SERRATE_OP_SUBTRACT, values[values.size() - SERRATE_MAX_INPUTS], values.back()));
  }
  int total = values.back();
  for (const int value : values) total = program.apply(SERRATE_OP_ADD, total, value);
  program.results = {total};
  compare(trial, "reduce", reduce_call(program, lists, SERRATE_REDUCE_SUM));
  compare(trial, "scan", scan_call(program, lists));
  compare(trial, "histogram", histogram_call(program, 1000, -1e4, 1e4));
  while (program.results.size() < SERRATE_MAX_RESULTS) program.results.push_back(trial.random.pick(values));
  compare(trial, "map", map_call(program));
  compare(trial, "compact", compact_call(program, lists));
}

const bool kRegistered = [] {
  const std::pair<const char*, MakeCall> kernels[] = {{"map", random_map},
                                                      {"scan", random_scan},
                                                      {"compact", random_compact},
                                                      {"reduce", random_reduce},
                                                      {"histogram", random_histogram}};
  for (const auto& kernel : kernels) {
    add_case({.cell = kernel.first, .part = "2^20/program", .body = [=](Trial& trial) {
                check_large_program(trial, kernel.second);
              }});
    for (const int size : {16, 60, SERRATE_MAX_INSTRUCTIONS}) {
      add_case({.cell = kernel.first, .part = fmt::format("programs_of_{}", size), .body = [=](Trial& trial) {
                  check_programs(trial, kernel.second, size);
                }});
    }
  }
  return add_case({.cell = "map", .part = "limits", .body = check_limits});
}();

}  // namespace
}  // namespace serrate::matrix
