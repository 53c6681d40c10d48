#pragma once

#include <functional>
#include <memory>

/// The threads that decode files: SERRATE_THREADS of them, or one for each core.
namespace serrate::files {

/// Whether SERRATE_THREADS is set, so that Arrow must not use threads of its own.
bool has_thread_limit();

/// Sets the function that check_interrupt() calls, from any thread. It throws to stop the reading of files.
void set_interrupt_check(void (*check)());
/// For loops that can take long.
void check_interrupt();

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
