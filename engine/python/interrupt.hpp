// Ctrl-C while the main thread is in the engine, where Python's own handler can only leave a note.
#pragma once

namespace serrate::python {

/// From now on SIGINT also cancels all kernels. For the main thread, with the GIL.
void listen_for_interrupt() noexcept;
/// Cancels them now, if the main thread is listening. Async-signal-safe.
void interrupt() noexcept;
/// Lets kernels run again, if they were cancelled. For the main thread.
void stop_listening() noexcept;

/// Grows when kernels are cancelled and again when that ends, so it is odd in between.
unsigned interrupt_epoch() noexcept;

/// In the child of a fork, which has no call under way.
void forget_interrupt() noexcept;

}  // namespace serrate::python
