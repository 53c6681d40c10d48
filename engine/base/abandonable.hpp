#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <system_error>
#include <thread>

#include "allocation/reserve.hpp"
#include "base/resources.hpp"

namespace serrate {

/// `work()`, for a long call that cannot be interrupted. It runs on a thread of its own while this one calls `check()`,
/// and is left to finish alone if that throws. So it must own all that it uses. With no room for a thread it runs here.
template <class Work, class Check>
auto run_abandonably(Work work, const Check& check) {
  constexpr std::chrono::milliseconds kPollPeriod{10};
  const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
  auto outcome = task->get_future();
  std::thread thread;
  try {
    if (resources::affordable_threads() > 0) thread = std::thread([task] { prepare_thread(), (*task)(); });
  } catch (const std::system_error&) {
  }
  if (!thread.joinable()) {
    (*task)();
    return outcome.get();
  }
  try {
    while (outcome.wait_for(kPollPeriod) != std::future_status::ready) check();
  } catch (...) {
    thread.detach();
    throw;
  }
  thread.join();
  return outcome.get();
}

}  // namespace serrate
