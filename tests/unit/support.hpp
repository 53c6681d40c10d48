// Shared by the unit tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <serrate/io.hpp>
#include <serrate/operations.hpp>
#include <serrate/query.hpp>
#include <thread>

namespace serrate {

using testing::AllOf;
using testing::HasSubstr;

/// The message of the Error that the function throws.
template <class Function>
std::string error_of(const Function& function) {
  try {
    function();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// What the default backend did while the function ran.
template <class Function>
Activity activity_of(const Function& function) {
  const Activity before = Backend().activity();
  function();
  return Backend().activity() - before;
}

/// Runs the function on several threads that start together.
inline void race(const std::function<void(int)>& function) {
  constexpr int kThreads = 8;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int k = 0; k < kThreads; ++k) {
    threads.emplace_back([&, k] {
      start.arrive_and_wait();
      function(k);
    });
  }
}

inline std::string json_of(const std::string& query, const std::map<std::string, Array>& inputs = {}) {
  return to_json(to_value(run_query(query, inputs)));
}

}  // namespace serrate
