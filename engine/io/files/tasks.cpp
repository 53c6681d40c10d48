#include "tasks.hpp"

#include <arrow/util/thread_pool.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "resources.hpp"

namespace serrate::files {
namespace {

thread_local int scoped_count = 0;

int thread_count() {
  static const int by_default = resources::default_threads();
  return scoped_count > 0 ? scoped_count : by_default;
}

std::mutex pools_mutex;

/// By their number of threads. At exit these stop their threads, which must happen before Arrow's own objects end.
auto& pools() {
  static std::map<int, std::shared_ptr<arrow::internal::ThreadPool>> all;
  return all;
}

/// Null if the caller's thread is the only one.
arrow::internal::ThreadPool* current_pool() {
  using arrow::internal::ThreadPool;
  const int threads = thread_count();
  if (threads == 1) return nullptr;
  const std::scoped_lock lock(pools_mutex);
  std::shared_ptr<ThreadPool>& pool = pools()[threads];
  if (!pool) pool = ThreadPool::MakeEternal(threads).ValueOr(nullptr);
  return pool.get();
}

}  // namespace

ThreadCount::ThreadCount(int count) : previous_(std::exchange(scoped_count, count)) {}
ThreadCount::~ThreadCount() { scoped_count = previous_; }

bool allows_arrows_threads() { return thread_count() > 1 && arrow::GetCpuThreadPoolCapacity() <= thread_count(); }

void wait_for_tasks() {
  arrow::internal::GetCpuThreadPool();
  const std::scoped_lock lock(pools_mutex);
  for (const auto& [threads, pool] : pools()) {
    if (pool) pool->WaitForIdle();
  }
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
  arrow::internal::ThreadPool* const pool = current_pool();
  has_threads_ = pool != nullptr && (count > 1 || !is_urgent);
  try {
    for (int index = 0; index < count && has_threads_; ++index) {
      const arrow::internal::TaskHints hints{.priority = is_urgent ? 0 : 1};
      has_threads_ = pool->Spawn(hints, [state = state_] { state->run_next(); }).ok();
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
