#include "tasks.hpp"

#include <arrow/util/thread_pool.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>

namespace serrate::files {
namespace {

std::atomic<void (*)()> interrupt_check{nullptr};

// The cpu backend is what reports a value that is not a positive number.
int thread_limit() {
  const char* variable = std::getenv("SERRATE_THREADS");
  return variable == nullptr ? 0 : static_cast<int>(std::clamp(std::strtol(variable, nullptr, 10), 0L, 4096L));
}

/// Null if the caller's thread is the only one.
arrow::internal::ThreadPool* pool() {
  using arrow::internal::ThreadPool;
  static const int threads = has_thread_limit() ? thread_limit() : ThreadPool::DefaultCapacity();
  static const auto instance = threads > 1 ? ThreadPool::MakeEternal(threads).ValueOr(nullptr) : nullptr;
  return instance.get();
}

}  // namespace

bool has_thread_limit() { return thread_limit() > 0; }

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  if (const auto check = interrupt_check.load(std::memory_order_relaxed)) check();
}

struct Tasks::State {
  std::function<void(int)> work;
  std::vector<std::exception_ptr> failures;
  int count = 0;
  int begun = 0;
  int ended = 0;
  std::mutex mutex;
  std::condition_variable changed;

  /// False if none was left.
  bool run_next() {
    std::unique_lock lock(mutex);
    if (begun == count) return false;
    const int index = begun++;
    lock.unlock();
    try {
      check_interrupt();
      work(index);
    } catch (...) {
      failures[index] = std::current_exception();
    }
    lock.lock();
    if (++ended == count) changed.notify_all();
    return true;
  }

  void wait() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return ended == count; });
  }
};

Tasks::Tasks(int count, std::function<void(int)> work, bool is_urgent) : state_(std::make_shared<State>()) {
  state_->work = std::move(work);
  state_->failures.resize(count);
  state_->count = count;
  // A lone task that is wanted now is not worth waking a thread for.
  has_threads_ = pool() != nullptr && (count > 1 || !is_urgent);
  try {
    for (int index = 0; index < count && has_threads_; ++index) {
      const arrow::internal::TaskHints hints{.priority = is_urgent ? 0 : 1};
      has_threads_ = pool()->Spawn(hints, [state = state_] { state->run_next(); }).ok();
    }
  } catch (const std::exception&) {
    // The system has no thread to give, so finish() does the work.
    has_threads_ = false;
  }
}

Tasks::~Tasks() {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->count = state_->begun;
  }
  state_->wait();
}

void Tasks::finish() {
  while (!has_threads_ && state_->run_next()) {
  }
  state_->wait();
  for (const auto& failure : state_->failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void for_each_in_parallel(int count, const std::function<void(int)>& work) { Tasks(count, work, true).finish(); }

}  // namespace serrate::files
