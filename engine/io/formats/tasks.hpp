#pragma once

#include <functional>
#include <memory>

#include "io/disk/interrupt_check.hpp"

/// The threads that decode files.
namespace serrate::files {

/// While it lives, the Tasks that this thread starts use that many threads, or with 0 the process's default.
class ThreadCount {
 public:
  explicit ThreadCount(int count);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

 private:
  int previous_;
};

/// Whether Arrow's own threads may be used.
bool allows_arrows_threads();

/// Waits until the threads have nothing to do. After the first call, Arrow has installed its hooks for fork().
void wait_for_tasks();

/// Calls of `work`, one for each index below `count`, which start at once. `work` must not itself wait for Tasks.
class Tasks {
 public:
  /// Urgent tasks go before others that have not begun.
  Tasks(int count, std::function<void(int)> work, bool is_urgent);
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;
  /// Drops the calls that have not begun, and waits for the others.
  ~Tasks();

  /// Waits for all calls, and rethrows the failure of the lowest index.
  void finish();

 private:
  struct State;
  std::shared_ptr<State> state_;
  bool has_threads_ = false;
};

void for_each_in_parallel(int count, const std::function<void(int)>& work);

}  // namespace serrate::files
