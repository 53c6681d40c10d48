// The engine's one pool of host threads, which decodes files and runs the parts of a stream. Kernels run on their
// backend's own threads.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace serrate {

/// While it lives, the Tasks that this thread starts share that many threads, or with 0 the process's default.
class ThreadCount {
 public:
  explicit ThreadCount(int count);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

  /// The count that is in force on this thread.
  static int current();

 private:
  int previous_;
};

enum class TaskKind {
  needed,  ///< Someone is about to wait for it.
  ahead,   ///< It may be needed later, and gives way to those that are needed now.
  nesting  ///< It waits for other Tasks, so it has a thread beyond the ThreadCount. No other kind may wait for Tasks.
};

/// Calls of `work`, one for each index below `count`. They start at once, in order, under the caller's cancellation
/// token. If the system refuses threads, finish() makes the calls itself.
class Tasks {
 public:
  Tasks(int count, std::function<void(int)> work, TaskKind kind);
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;
  /// Drops the calls that have not begun, and waits for the others.
  ~Tasks();

  /// False if other threads are still at work after that long. Throws if this thread's token is cancelled.
  bool wait_for(std::chrono::milliseconds time);

  /// Waits for all calls, and rethrows the failure of the lowest index. Calls after a failure may be left out.
  void finish();

  struct State;

 private:
  std::unique_ptr<State> state_;
};

void for_each_in_parallel(int count, const std::function<void(int)>& work);

/// Waits until the pool has no work but `nesting` tasks. For just before a fork, after which the child has a new pool,
/// and before exit.
void wait_for_tasks();

}  // namespace serrate
