// The plugin "hidden": the reference kernels behind the manners of a device, for machines without one. Its addresses
// fault on the host, it refuses the host's, and nothing runs until a call has to wait for a result.
//
// Built with the frozen header in abi_1_0/, it is the plugin "frozen".
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <serrate/sdk/boundary.hpp>
#include <span>
#include <utility>
#include <vector>

#include "kernels.hpp"
#include "private/arrays.hpp"
#include "private/device.hpp"

namespace {

namespace sdk = serrate::sdk;
using std::int64_t;

constexpr int kFreshByte = 0xcd;
// Waiting work holds on to released memory, so there is a limit to it.
constexpr std::size_t kLongestQueue = 4096;

}  // namespace

struct serrate_context {
  std::mutex mutex;
  sdk::MemoryMeter meter;
  sdk::Cancellation cancellation;
  std::map<std::uintptr_t, std::size_t> blocks;  // Sizes by hidden address.
  std::vector<std::function<void()>> queue;
  std::vector<std::shared_ptr<void>> kept;  // What the queue refers to.

  void finish() {
    const sdk::DefaultFloatMode mode;
    for (const auto& work : std::exchange(queue, {})) work();
    kept.clear();
  }

  // Turns a hidden address into the real one, if that many bytes from it are allocated now.
  template <class T>
  void reveal(T*& pointer, int64_t bytes) const {
    if (bytes == 0 && pointer == nullptr) return;
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    auto block = blocks.upper_bound(address);
    if (block == blocks.begin() || (--block, address + bytes > block->first + block->second)) {
      if (bytes != 0) throw std::invalid_argument("it was given memory that is not its own");
    }
    pointer = device::flip(pointer);
  }
};

namespace {

using Device = serrate_context;

template <class Body>
serrate_status locked(serrate_context* context, serrate_error* error, const Body& body) {
  return sdk::guarded(error, [&] {
    Device& device = *context;
    const std::scoped_lock lock(device.mutex);
    if (device.queue.size() > kLongestQueue) device.finish();
    body(device);
  });
}

template <auto Kernel, class Args>
serrate_status launch(serrate_context* context, const Args* given, serrate_error* error) {
  return locked(context, error, [given](Device& device) {
    device.cancellation.check();
#if SERRATE_ABI_MINOR >= 1
    sdk::check_opcodes(*given);
#endif
    const auto call = std::make_shared<Call<Args>>(*given);
    call->for_each_array([&](auto*& pointer, int64_t bytes, Use) { device.reveal(pointer, bytes); });
    device.queue.emplace_back([call] { Kernel(call->args, {}); });
    if (std::is_same_v<Args, serrate_compact_args>) device.finish();
  });
}

serrate_status allocate(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  return locked(context, error, [&](Device& device) {
    *memory = device::allocate(bytes);
    std::memset(device::flip(*memory), kFreshByte, bytes);
    device.blocks[reinterpret_cast<std::uintptr_t>(*memory)] = bytes;
    device.meter.add(bytes);
  });
}

void release(serrate_context* context, void* memory, size_t bytes) {
  Device& device = *context;
  const std::scoped_lock lock(device.mutex);
  const auto block = device.blocks.extract(reinterpret_cast<std::uintptr_t>(memory));
  if (block.empty() || block.mapped() != bytes) {
    std::fputs("hidden: asked to release a block that it did not allocate with that size\n", stderr);
    std::abort();
  }
  device.meter.remove(bytes);
  device.kept.emplace_back(memory, device::release);
  if (device.queue.empty()) device.kept.clear();
}

serrate_status copy(serrate_context* context, void* to, const void* from, size_t bytes, int32_t kind,
                    serrate_error* error) {
  if (bytes == 0) return SERRATE_OK;
  return locked(context, error, [&](Device& device) {
    if (kind == SERRATE_COPY_FROM_HOST) {
      const auto sent = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
      device.kept.push_back(sent);
      from = sent->data();
    } else {
      device.reveal(from, bytes);
    }
    if (kind != SERRATE_COPY_TO_HOST) device.reveal(to, bytes);
    device.queue.emplace_back([=] { std::memcpy(to, from, bytes); });
    if (kind == SERRATE_COPY_TO_HOST) device.finish();
  });
}

#if SERRATE_ABI_MINOR >= 1
serrate_status download_together(serrate_context* context, const serrate_download* ranges, size_t count,
                                 serrate_error* error) {
  return locked(context, error, [&](Device& device) {
    device.finish();
    for (serrate_download range : std::span(ranges, count)) {
      device.reveal(range.from, range.bytes);
      if (range.bytes != 0) std::memcpy(range.to, range.from, range.bytes);
    }
  });
}
#endif

serrate_status probe(serrate_probe* result, serrate_error* /*error*/) {
  std::snprintf(result->description, sizeof result->description, "serial loops, run late, on unreadable memory");
  result->variants[0] = '\0';
  return SERRATE_OK;
}

serrate_status create_context(const serrate_context_options* options, serrate_context** context, serrate_error* error) {
  return sdk::guarded(error, [&] {
    if (options->device != 0 || options->variant != nullptr) throw std::invalid_argument("it has no settings");
    *context = new serrate_context;
  });
}

serrate_status synchronize(serrate_context* context, serrate_error* error) {
  return locked(context, error, [](Device& device) { device.finish(); });
}

constexpr serrate_plugin_table kTable = {
    .size = sizeof(serrate_plugin_table),
    .abi_major = SERRATE_ABI_MAJOR,
    .abi_minor = SERRATE_ABI_MINOR,
    .name = SERRATE_ABI_MINOR == 0 ? "frozen" : "hidden",
    .memory_space = SERRATE_MEMORY_PRIVATE,
    .probe = probe,
    .create_context = create_context,
    .destroy_context = [](serrate_context* context) { delete context; },
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
    .memory_stats = [](serrate_context* context, auto* stats) { context->meter.report(*stats, 0); },
    .trim = [](serrate_context* context) { context->meter.reset_peak(); },
    .set_cancelled = [](serrate_context* context, int32_t set) { context->cancellation.set(set != 0); },
    .order_stream = nullptr,
    .map = launch<kernels::map>,
    .scan = launch<kernels::scan>,
    .compact = launch<kernels::compact>,
    .reduce = launch<kernels::reduce>,
    .sort = launch<kernels::sort>,
    .scatter = launch<kernels::scatter>,
    .search = launch<kernels::search>,
    .histogram = launch<kernels::histogram>,
#if SERRATE_ABI_MINOR >= 1
    .has_op = sdk::has_op,
    .download_together = download_together,
#endif
};

}  // namespace

const serrate_plugin_table* serrate_plugin() { return &kTable; }
