#include "runtime/graph/holdings.hpp"

#include <serrate/sdk/types.hpp>
#include <unordered_set>

#include "runtime/graph/generator.hpp"
#include "runtime/graph/node.hpp"

namespace serrate {
using std::int64_t;

int64_t held_bytes(const Buffer& buffer) {
  const Node& node = *buffer.node();
  return !node.ready() || node.may_change ? 0 : std::max(node.bytes(), block_bytes(node.stored().memory));
}

HostItems counted_for(Device& device, HostItems items) {
  if (items.data) items.data = device.count_as_own(std::move(items.data), items.length * sdk::item_size(items.dtype));
  return items;
}

Buffer upload_counted(Device& device, const HostItems& items) { return upload(device, counted_for(device, items)); }

std::vector<Buffer> pending_tasks_of(const std::vector<Buffer>& buffers) {
  std::vector<Buffer> found;
  std::vector<NodePtr> open;
  std::unordered_set<std::uint64_t> seen;
  const auto add = [&](const NodePtr& node) {
    if (is_pending(node) && seen.insert(node->id).second) open.push_back(node);
  };
  for (const Buffer& buffer : buffers) add(buffer.node());
  while (!open.empty()) {
    const NodePtr node = std::move(open.back());
    open.pop_back();
    const auto recipe = node->recipe();
    if (recipe && recipe->task) found.emplace_back(node);
    if (recipe && !recipe->task) recipe->for_each_input(add);
  }
  return found;
}

}  // namespace serrate
