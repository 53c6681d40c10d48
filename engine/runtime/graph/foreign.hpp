// Backend memory that another library owns or is to use.
#pragma once

#include "runtime/device/device.hpp"
#include "runtime/graph/buffer.hpp"

namespace serrate {

/// A buffer over memory that is in the device's memory space already, and aligned to its item's size.
Buffer borrow(Device& device, Memory memory, serrate_dtype dtype, std::int64_t length);

/// The same memory, marked as open to its owner's writes: work on it is never shared, and its histograms do not wait.
Buffer changeable(const Buffer& borrowed);

/// Computes the buffer and gives its memory, which is null if it has no items. The backend may still be writing it.
Memory lend(const Buffer& buffer);

/// The same items in memory of their own.
Buffer duplicate(const Buffer& buffer);

}  // namespace serrate
