#include "io/formats/tasks.hpp"

#include <arrow/memory_pool.h>
#include <arrow/util/thread_pool.h>
#include <unistd.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "base/resources.hpp"
#include "io/formats/failures.hpp"
#include "io/formats/long_call.hpp"
#include "io/formats/thread_pool.hpp"

namespace serrate::files {
namespace {

thread_local int scoped_count = 0;

int thread_count() {
  static const int by_default = resources::default_threads();
  return scoped_count > 0 ? scoped_count : by_default;
}

std::mutex pools_mutex;

/// At exit these stop their threads, which must happen before Arrow's own objects end.
class Pools {
 public:
  Pools() = default;
  Pools(const Pools&) = delete;
  Pools& operator=(const Pools&) = delete;
  ~Pools() { by_thread_count(); }

  std::map<int, std::unique_ptr<ThreadPool>>& by_thread_count() {
    // A fork leaves the threads behind, so their pools can be neither used nor destroyed.
    if (std::exchange(process_, getpid()) != getpid()) {
      for (auto& [threads, pool] : pools_) std::ignore = pool.release();
    }
    return pools_;
  }

 private:
  pid_t process_ = getpid();
  std::map<int, std::unique_ptr<ThreadPool>> pools_;
};

auto& pools() {
  // Arrow's objects then end after these.
  std::ignore = arrow::default_memory_pool();
  static Pools all;
  return all.by_thread_count();
}

/// Null if the caller's thread is the only one.
ThreadPool* current_pool() {
  const int threads = thread_count();
  if (threads == 1) return nullptr;
  const std::scoped_lock lock(pools_mutex);
  std::unique_ptr<ThreadPool>& pool = pools()[threads];
  if (!pool) pool = std::make_unique<ThreadPool>(threads);
  return pool.get();
}

}  // namespace

ThreadCount::ThreadCount(int count) : previous_(std::exchange(scoped_count, count)) {}
ThreadCount::~ThreadCount() { scoped_count = previous_; }

bool allows_arrows_threads() {
  // Its pool cannot do without a thread that fails to start, so any limit on memory rules it out.
  return thread_count() > 1 && resources::affordable_threads() == resources::kMostThreads &&
         arrow::GetCpuThreadPoolCapacity() <= thread_count();
}

void wait_for_tasks() {
  arrow::internal::GetCpuThreadPool();
  const std::scoped_lock lock(pools_mutex);
  for (const auto& [threads, pool] : pools()) {
    if (pool) pool->wait_until_idle();
  }
  wait_for_long_calls();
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
      calling_arrow([&] { work(index); });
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
  ThreadPool* const pool = current_pool();
  has_threads_ = pool != nullptr && (count > 1 || !is_urgent);
  try {
    for (int index = 0; index < count && has_threads_; ++index) {
      has_threads_ = pool->submit([state = state_] { state->run_next(); }, is_urgent);
    }
  } catch (const std::bad_alloc&) {
    // As without threads, finish() does the work.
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
