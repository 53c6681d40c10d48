// A context, and the one way that kernels use its threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <serrate/sdk/boundary.hpp>

#include "loops.hpp"
#include "pool.hpp"

namespace serrate::cpu {

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

inline int64_t divide_up(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }

/// Hands out consecutive ranges of [0, length), in order, to whichever worker asks next.
class Tasks {
 public:
  Tasks(int64_t length, int64_t grain, const sdk::Cancellation* cancellation)
      : length_(length), grain_(grain), cancellation_(cancellation) {}

  /// Throws if the context is cancelled.
  std::optional<Range> next() {
    if (cancellation_ != nullptr) cancellation_->check();
    const int64_t begin = claimed_.fetch_add(grain_, std::memory_order_relaxed);
    if (begin >= length_) return std::nullopt;
    return Range{begin, std::min(begin + grain_, length_)};
  }

 private:
  int64_t length_, grain_;
  const sdk::Cancellation* cancellation_;
  alignas(64) std::atomic<int64_t> claimed_{0};
};

class Context {
 public:
  Context(const Loops& chosen, int thread_count);
  ~Context();

  /// Whether work of this size would be shared among threads.
  bool splits(int64_t length, int64_t grain) const { return threads > 1 && length > kFewestTasks * grain; }

  /// Runs worker(tasks) on one thread or several. Each sets itself up once and takes tasks until none is left.
  template <class Worker>
  void share(int64_t length, int64_t grain, const Worker& worker, bool cancellable = true) {
    if (length == 0) return;
    Tasks tasks(length, grain, cancellable ? &cancellation : nullptr);
    if (!splits(length, grain)) return worker(tasks);
    run_workers(std::min<int64_t>(threads, divide_up(length, grain)), [&] { worker(tasks); });
  }

  /// Calls body(range) for each task, where there is nothing to set up.
  template <class Body>
  void for_each(int64_t length, int64_t grain, const Body& body, bool cancellable = true) {
    const auto worker = [&](Tasks& tasks) {
      while (const auto task = tasks.next()) body(*task);
    };
    share(length, grain, worker, cancellable);
  }

  const Loops& loops;
  const int threads;
  Pool pool;
  sdk::Cancellation cancellation;

 private:
  /// Waking a thread takes about as long as this many tasks.
  static constexpr int64_t kFewestTasks = 2;

  struct Arena;
  /// Null while the process's limits leave no room for another thread.
  Arena* started_arena();
  void run_workers(int64_t count, const std::function<void()>& worker);

  std::mutex arena_mutex_;
  std::unique_ptr<Arena> arena_;
};

/// Items in a task of a kernel that spends a few cycles on each: some tens of microseconds.
inline constexpr int64_t kLightGrain = 32768;

}  // namespace serrate::cpu
