#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <chrono>

#include "suites.hpp"

namespace serrate::bench {

void add(const std::string& name, const std::function<void(benchmark::State&)>& body) {
  benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime()->Unit(benchmark::kMillisecond);
}

double measure(benchmark::State& state, const Backend& backend, const std::function<void()>& work) {
  const Activity before = backend.activity();
  work();
  const Activity used = backend.activity() - before;
  const auto start = std::chrono::steady_clock::now();
  while (state.KeepRunning()) work();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  state.counters["kernels"] = static_cast<double>(used.total_launches());
  state.counters["syncs"] = static_cast<double>(used.synchronizations);
  return time.count() / static_cast<double>(state.iterations());
}

namespace {

int run(int count, char** arguments) {
  std::int64_t items = 200'000'000;
  std::int64_t events = 4'000'000;
  std::vector<std::string> names;
  CLI::App app("Times operations and queries. Google Benchmark's options also apply.");
  app.add_option("--items", items, "The size of the operations' inputs")->check(CLI::PositiveNumber);
  app.add_option("--events", events, "The size of the queries' input")->check(CLI::PositiveNumber);
  app.add_option("--backend", names, "By default cpu on one thread, cpu, and cuda if it is usable");
  app.allow_extras();
  CLI11_PARSE(app, count, arguments);
  std::vector<std::string> rest = app.remaining();
  std::vector<char*> others{arguments[0]};
  for (std::string& argument : rest) others.push_back(argument.data());
  count = static_cast<int>(others.size());
  benchmark::Initialize(&count, others.data());
  if (benchmark::ReportUnrecognizedArguments(count, others.data())) return 2;

  if (names.empty()) {
    names = {"cpu:threads=1", "cpu"};
    std::string without_cuda = "its plugin was not built";
    for (const PluginInfo& plugin : backends()) {
      if (plugin.name == "cuda") without_cuda = plugin.usable ? "" : plugin.detail;
    }
    if (without_cuda.empty()) names.emplace_back("cuda");
    if (!without_cuda.empty()) fmt::print(stderr, "Leaving out cuda: {}\n", without_cuda);
  }
  const std::vector<Backend> chosen(names.begin(), names.end());
  add_operations(chosen, items);
  if (const char* data = std::getenv("SERRATE_TEST_DATA")) {
    add_queries(chosen, std::string(data) + "/events/mixed.parquet", events);
  } else {
    fmt::print(stderr, "Leaving out the queries: SERRATE_TEST_DATA is not set\n");
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}

}  // namespace
}  // namespace serrate::bench

int main(int count, char** arguments) {
  try {
    return serrate::bench::run(count, arguments);
  } catch (const std::exception& error) {
    fmt::print(stderr, "serrate-bench: {}\n", error.what());
    return 1;
  }
}
