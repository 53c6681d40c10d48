// What only C++ can time: one thread against plain loops, and the cost of a call on a tiny array.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <serrate/io.hpp>
#include <serrate/operations.hpp>

#include "inputs.hpp"
#include "plain_loops.hpp"

namespace serrate::bench {
namespace {

using PlainLoop = void (*)(const float*, const float*, float*, std::int64_t);
using Expression = Array (*)(const Array&, const Array&);

void run_plainly(PlainLoop loop, std::vector<float>& out) {
  loop(static_cast<const float*>(input(0).data.get()), static_cast<const float*>(input(1).data.get()), out.data(),
       std::ssize(out));
}

void plain(benchmark::State& state, PlainLoop loop) {
  std::vector<float> out(kItems);
  input(0);
  while (state.KeepRunning()) run_plainly(loop, out);
}

// A function of its own, so that its result is dead before the timed runs, which would otherwise reuse it.
bool agrees(const Array& result, PlainLoop loop) {
  std::vector<float> expected(100'000);
  run_plainly(loop, expected);
  const Array start = materialize(result)[Range{0, std::ssize(expected)}];
  return all(isclose(start, from_host(host_buffer(expected)), {.rtol = 4e-7, .atol = 0})).to_list() == Value(true);
}

// Runs the expression as often as the benchmark asks, and fails if a run launches no kernel.
void repeat(benchmark::State& state, Expression expression, const Array& x, const Array& y) {
  const Activity before = x.backend().activity();
  while (state.KeepRunning()) materialize(expression(x, y));
  if ((x.backend().activity() - before).total_launches() < state.iterations()) {
    state.SkipWithError("a run reused an earlier result");
  }
}

void one_thread(benchmark::State& state, Expression expression, PlainLoop loop) {
  const char* variant = std::getenv("SERRATE_BENCH_VARIANT");
  const DefaultBackend scope(variant == nullptr ? "cpu:threads=1" : std::string("cpu:threads=1,variant=") + variant);
  const Array x = from_host(input(0));
  const Array y = from_host(input(1));
  if (!agrees(expression(x, y), loop)) return state.SkipWithError("the results differ");
  materialize(expression(x, y));
  repeat(state, expression, x, y);
}

void tiny(benchmark::State& state, Expression expression) {
  const Array x = materialize(from_json("[[0.5, 0.25, 1.5], [], [4.5, 2.5], [0.75], [3.5, 0.125, 6.5, 5.5]]"));
  repeat(state, expression, x, x);
}

Array length(const Array& x, const Array& y) { return sqrt(x * x + y * y); }
Array sine(const Array& x, const Array& /*y*/) { return sin(x); }
Array add_one(const Array& x, const Array& /*y*/) { return x + 1; }
Array sum_lists(const Array& x, const Array& /*y*/) { return sum(x, {.axis = 1}); }
Array sort_lists(const Array& x, const Array& /*y*/) { return sort(x); }

void take_median(benchmark::internal::Benchmark* timed) {
  timed->UseRealTime()->Repetitions(5)->ReportAggregatesOnly();
}
void run_once(benchmark::internal::Benchmark* timed) { timed->Apply(take_median)->Iterations(1); }
void run_often(benchmark::internal::Benchmark* timed) { timed->Apply(take_median)->MinTime(0.05); }

// NOLINTBEGIN: the macros define and register statics.
BENCHMARK_CAPTURE(plain, length, plain_length)->Apply(run_once);
BENCHMARK_CAPTURE(one_thread, length, length, plain_length)->Apply(run_once);
BENCHMARK_CAPTURE(plain, sine, plain_sin)->Apply(run_once);
BENCHMARK_CAPTURE(one_thread, sine, sine, plain_sin)->Apply(run_once);
BENCHMARK_CAPTURE(tiny, add, add_one)->Apply(run_often);
BENCHMARK_CAPTURE(tiny, sum, sum_lists)->Apply(run_often);
BENCHMARK_CAPTURE(tiny, sort, sort_lists)->Apply(run_often);
// NOLINTEND

}  // namespace
}  // namespace serrate::bench

BENCHMARK_MAIN();
