#pragma once

namespace serrate::files {

/// Sets the function that check_interrupt() calls, from any thread. It throws to stop the work on files.
void set_interrupt_check(void (*check)());
/// For loops that can take long.
void check_interrupt();

}  // namespace serrate::files
