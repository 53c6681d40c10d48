#include "runtime/graph/foreign.hpp"

#include <serrate/sdk/types.hpp>

#include "runtime/graph/node.hpp"

namespace serrate {

Buffer borrow(Device& device, Memory memory, serrate_dtype dtype, std::int64_t length) {
  return Buffer(std::make_shared<Node>(&device, dtype, Stored{std::move(memory), length}));
}

Buffer changeable(const Buffer& borrowed) {
  Buffer marked = borrow(borrowed.device(), lend(borrowed), borrowed.dtype(), borrowed.length().get());
  marked.node()->may_change = true;
  return marked;
}

Memory lend(const Buffer& buffer) {
  materialize({&buffer, 1});
  return buffer.node()->stored().memory;
}

Buffer duplicate(const Buffer& buffer) {
  const Memory source = lend(buffer);
  const std::int64_t length = buffer.length().get();
  Device& device = buffer.device();
  Memory memory = device.allocate(length, buffer.dtype());
  device.copy(memory.get(), source.get(), length * sdk::item_size(buffer.dtype()), SERRATE_COPY_WITHIN);
  return borrow(device, std::move(memory), buffer.dtype(), length);
}

}  // namespace serrate
