// The backends that this process has started.
#pragma once

#include <serrate/backend.hpp>

#include "base/cancellation.hpp"

namespace serrate {

/// In the order in which they started.
std::vector<Backend> running_backends();

/// While set, the kernels of every running backend fail, for every thread, and those under way may stop early. Arrays
/// stay usable. Async-signal-safe.
void set_cancelled(bool cancelled);

}  // namespace serrate
