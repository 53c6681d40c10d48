#include "runtime/graph/download.hpp"

#include <map>
#include <serrate/error.hpp>

#include "base/text.hpp"
#include "runtime/device/out_of_memory.hpp"
#include "runtime/graph/node.hpp"

namespace serrate {
namespace {

std::shared_ptr<void> host_memory(std::size_t bytes) {
  void* const allocated = with_all_memory([bytes] {
    if (void* memory = ::operator new(bytes, std::nothrow)) return memory;
    throw Error(ErrorKind::memory, "out of host memory, asking for " + byte_size(static_cast<double>(bytes)));
  });
  return {allocated, [](void* memory) { ::operator delete(memory); }};
}

}  // namespace

std::vector<HostItems> download(std::span<const Buffer> buffers) {
  std::vector<HostItems> copies;
  std::map<Device*, std::vector<Download>> ranges;
  for (const Buffer& buffer : buffers) {
    const Node& node = *buffer.node();
    const auto bytes = static_cast<std::size_t>(node.bytes());
    const std::shared_ptr<void> host = host_memory(bytes);
    copies.push_back({host, node.dtype, node.stored().count});
    ranges[node.device].push_back({node.stored().memory.get(), host.get(), bytes});
  }
  for (const auto& [device, some] : ranges) {
    if (some.size() == 1) {
      device->copy(some[0].to, some[0].from, some[0].bytes, SERRATE_COPY_TO_HOST);
    } else {
      device->download_together(some);
    }
  }
  return copies;
}

}  // namespace serrate
