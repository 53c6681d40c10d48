#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// Copies materialized buffers to the host, with one wait for each backend.
std::vector<HostItems> download(std::span<const Buffer> buffers);

}  // namespace serrate
