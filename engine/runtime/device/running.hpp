// The backends that this process has started.
#pragma once

#include <serrate/backend.hpp>

namespace serrate {

/// In the order in which they started.
std::vector<Backend> running_backends();

/// Has each of them return what its pool holds.
void empty_pools();

}  // namespace serrate
