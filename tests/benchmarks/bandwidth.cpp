// The bytes a second that the default backend moves from C++, beside its own copy.
#include <benchmark/benchmark.h>

#include <serrate/operations.hpp>

#include "inputs.hpp"
#include "runtime/device/device.hpp"

namespace serrate::bench {
namespace {

constexpr std::int64_t kBytes = kItems * sizeof(float);

template <class Work>
void time_moving(benchmark::State& state, std::int64_t bytes, const Work& work) {
  const Backend backend;
  work();
  backend.synchronize();
  const Activity before = backend.activity();
  while (state.KeepRunning()) {
    work();
    backend.synchronize();
  }
  state.SetBytesProcessed(state.iterations() * bytes);
  const auto launches = static_cast<double>((backend.activity() - before).total_launches());
  state.counters["kernels"] = {launches, benchmark::Counter::kAvgIterations};
}

template <class Expression>
void time_expression(benchmark::State& state, std::int64_t bytes, const Array& x, const Expression& expression) {
  static const bool agrees = digest(expression(x)) == digest(expression(to_backend(x, Backend("cpu"))));
  if (!agrees) return state.SkipWithError("the result differs from the cpu backend's");
  time_moving(state, bytes, [&] { materialize(expression(x)); });
}

void copy(benchmark::State& state) {
  Device& device = Backend().device();
  const Memory from = device.adopt(input(0).data, kItems, SERRATE_FLOAT32);
  const Memory to = device.allocate(kItems, SERRATE_FLOAT32);
  time_moving(state, 2 * kBytes, [&] { device.copy(to.get(), from.get(), kBytes, SERRATE_COPY_WITHIN); });
}

void length(benchmark::State& state) {
  static const Array& points = *new Array(materialize(zip({from_host(input(0)), from_host(input(1))})));
  time_expression(state, 3 * kBytes, points, [](const Array& p) { return sqrt(p["0"] * p["0"] + p["1"] * p["1"]); });
}

Array lists_of_five() {
  std::mt19937_64 random(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::poisson_distribution<std::int64_t> draw(5);
  std::vector<std::int64_t> counts;
  for (std::int64_t left = kItems; left > 0; left -= counts.back()) counts.push_back(std::min(draw(random), left));
  return materialize(unflatten(from_host(input(0)), from_host(host_buffer(std::move(counts)))));
}

void sum_lists(benchmark::State& state) {
  static const Array& lists = *new Array(lists_of_five());
  const std::int64_t bytes = kBytes + lists.length() * std::int64_t{sizeof(std::int64_t) + sizeof(float)};
  time_expression(state, bytes, lists, [](const Array& x) { return sum(x, {.axis = 1}); });
}

void repeat(benchmark::internal::Benchmark* timed) {
  timed->UseRealTime()->Iterations(20)->Repetitions(5)->ReportAggregatesOnly();
}

// NOLINTBEGIN: the macros define and register statics.
BENCHMARK(copy)->Name("bandwidth/copy")->Apply(repeat);
BENCHMARK(length)->Name("bandwidth/length")->Apply(repeat);
BENCHMARK(sum_lists)->Name("bandwidth/sum")->Apply(repeat);
// NOLINTEND

}  // namespace
}  // namespace serrate::bench
