#include "context.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <unistd.h>

#include <thread>

namespace serrate::cpu {

struct Context::Arena {
  explicit Arena(int threads) : arena(threads) {
    // TBB starts no more threads than there are processors unless it is told to.
    if (threads > tbb::info::default_concurrency())
      allowance.emplace(tbb::global_control::max_allowed_parallelism, threads);
  }

  std::optional<tbb::global_control> allowance;
  tbb::task_arena arena;
};

Context::Context(const Loops& chosen, int thread_count)
    : loops(chosen), threads(thread_count), arena_(threads > 1 ? std::make_unique<Arena>(threads) : nullptr) {}

Context::~Context() = default;

void Context::run_workers(int64_t count, const std::function<void()>& worker) {
  const auto work = [&worker](int64_t /*number*/) {
    const sdk::DefaultFloatMode mode;
    worker();
  };
  // A fork leaves TBB's threads behind, perhaps with its locks held, so the child works alone.
  static const pid_t threads_process = getpid();
  if (getpid() != threads_process) return work(0);
  arena_->arena.execute([&] {
    // The caller may hold locks, so while it waits it must not pick up another caller's tasks. Nor may the cancelling
    // of a TBB algorithm that it is part of skip these.
    tbb::this_task_arena::isolate([&] {
      tbb::task_group_context group(tbb::task_group_context::isolated);
      tbb::parallel_for(int64_t{0}, count, work, tbb::simple_partitioner(), group);
    });
  });
}

int64_t Relay::wait(int64_t begin) const {
  // The wait is usually far shorter than a system call, unless there are more threads than processors.
  constexpr int kSpins = 4096;
  for (int spins = 0; reached_.load(std::memory_order_acquire) != begin; ++spins) {
    if (spins >= kSpins) std::this_thread::yield();
  }
  return total_;
}

}  // namespace serrate::cpu
