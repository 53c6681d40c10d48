#pragma once

#include <atomic>

namespace serrate::files {

/// Sets the function that check_interrupt() calls, from any thread. It throws to stop the work on files.
void set_interrupt_check(void (*check)());
/// Whether there is one.
bool is_interruptible();
/// For loops that can take long.
void check_interrupt();

/// While it lives, check_interrupt() on this thread also throws once the flag is set.
class StopFlag {
 public:
  explicit StopFlag(const std::atomic<bool>& flag);
  StopFlag(const StopFlag&) = delete;
  StopFlag& operator=(const StopFlag&) = delete;
  ~StopFlag();
};

}  // namespace serrate::files
