// Ctrl-C while the main thread is in the engine, where Python's own handler can only leave a note.
#pragma once

#include <serrate/cancellation.hpp>

namespace serrate::python {

/// The token that Ctrl-C cancels. Once it has, this gives a new one. For the main thread.
const CancellationToken& interrupt_token();

/// From now on SIGINT also cancels that token. For the main thread, with the GIL.
void listen_for_interrupt() noexcept;
void stop_listening() noexcept;

/// Cancels it now, if the main thread is listening. Async-signal-safe.
void interrupt() noexcept;

}  // namespace serrate::python
