// Host memory for decoded columns. Freed blocks are kept for the next column, since the system takes about as long to
// clear new pages as a decoder takes to fill them.
#pragma once

#include <cstdint>
#include <memory>

namespace serrate {

/// Not cleared. Throws an error that names the size if the system refuses.
std::shared_ptr<std::uint8_t> allocate_host(std::int64_t bytes);

/// Returns the freed blocks to the system.
void empty_host_pool();

}  // namespace serrate
