// The memory that buffers keep alive.
#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// The memory that a materialized buffer keeps alive, which for a slice is all of its source's. 0 if it is pending, or
/// must stay open to its owner's writes.
std::int64_t held_bytes(const Buffer& buffer);

/// The same items, which were decoded from a file, now counted in the memory of a backend that uses them in place.
HostItems counted_for(Device& device, HostItems items);
/// upload() of those.
Buffer upload_counted(Device& device, const HostItems& items);

/// What must be loaded or computed before these are only expressions over materialized buffers.
std::vector<Buffer> pending_tasks_of(const std::vector<Buffer>& buffers);

}  // namespace serrate
