#include "context.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <unistd.h>

#include <chrono>
#include <thread>
#include <utility>

#include "base/resources.hpp"
#include "base/startable_threads.hpp"

namespace serrate::cpu {
namespace {

// TBB starts no more threads than there are processors unless it is told to. Of several such orders it obeys the
// lowest, so all contexts share one.
void allow_threads(int threads) {
  static std::mutex mutex;
  static int allowed = tbb::info::default_concurrency();
  // Never destroyed, since a thread may still be working at exit.
  static tbb::global_control* allowance = nullptr;
  const std::scoped_lock lock(mutex);
  if (threads <= allowed) return;
  delete std::exchange(allowance, new tbb::global_control(tbb::global_control::max_allowed_parallelism, threads));
  allowed = threads;
}

}  // namespace

struct Context::Arena {
  explicit Arena(int threads) : arena(threads) {
    allow_threads(threads);
    start_threads(threads);
  }

  template <class Work>
  void run(int64_t count, const Work& work) {
    arena.execute([&] {
      // The caller may hold locks, so while it waits it must not pick up another caller's tasks. Nor may the cancelling
      // of a TBB algorithm that it is part of skip these.
      tbb::this_task_arena::isolate([&] {
        tbb::task_group_context group(tbb::task_group_context::isolated);
        tbb::parallel_for(int64_t{0}, count, work, tbb::simple_partitioner(), group);
      });
    });
  }

  // TBB ends the process if a thread cannot start, so all of them start now, while there is room.
  void start_threads(int threads) {
    // The host program may be keeping some for itself.
    constexpr std::chrono::milliseconds kPatience{20};
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    std::atomic<int> arrived = 0;
    run(threads, [&](int64_t /*number*/) {
      for (++arrived; arrived < threads && std::chrono::steady_clock::now() < deadline;) std::this_thread::yield();
    });
  }

  tbb::task_arena arena;
};

Context::Context(const Loops& chosen, int thread_count) : loops(chosen), threads(thread_count) {}

Context::~Context() = default;

Context::Arena* Context::started_arena() {
  const std::scoped_lock lock(arena_mutex_);
  if (!arena_) {
    // Against a limit on the number of threads, small stacks do. Thread-local variables take some of them.
    constexpr std::size_t kStackBytes = 256 << 10;
    // Half is left for others, which may start theirs meanwhile.
    const int wanted = std::min(threads - 1, resources::affordable_threads());
    const int helpers = resources::startable_threads(2 * wanted, kStackBytes) / 2;
    if (helpers > 0) arena_ = std::make_unique<Arena>(helpers + 1);
  }
  return arena_.get();
}

void Context::run_workers(int64_t count, const std::function<void()>& worker) {
  const auto work = [&worker](int64_t /*number*/) {
    const sdk::DefaultFloatMode mode;
    worker();
  };
  // A fork leaves TBB's threads behind, perhaps with its locks held, so the child works alone.
  static const pid_t threads_process = getpid();
  Arena* const arena = getpid() == threads_process ? started_arena() : nullptr;
  arena != nullptr ? arena->run(count, work) : work(0);
}

}  // namespace serrate::cpu
