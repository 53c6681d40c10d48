// Each function registers its benchmarks. Data is made when the first benchmark that needs it runs.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <serrate/backend.hpp>

namespace serrate::bench {

void add_operations(const std::vector<Backend>& backends, std::int64_t items);
/// `events` rows drawn at random from the Parquet file.
void add_queries(const std::vector<Backend>& backends, const std::string& file, std::int64_t events);

void add(const std::string& name, const std::function<void(benchmark::State&)>& body);

/// Times `work`, which computes a fresh result and waits for it, after one run to warm up. Reports the launches and
/// synchronizations of one run, and returns the mean time in seconds.
double measure(benchmark::State& state, const Backend& backend, const std::function<void()>& work);

}  // namespace serrate::bench
