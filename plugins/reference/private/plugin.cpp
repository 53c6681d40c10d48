// The table and the context of a backend with memory of its own. device.hpp has that memory.
#include <serrate/plugin.h>

#include <mutex>
#include <serrate/sdk/boundary.hpp>
#include <vector>

#include "arrays.hpp"
#include "device.hpp"
#include "kernels.hpp"

namespace sdk = serrate::sdk;

struct serrate_context {
  std::mutex mutex;  // Several threads may call at once.
  sdk::MemoryMeter meter;
  sdk::Cancellation cancellation;
};

namespace {

// Runs a kernel that is not on the device yet: fetches its inputs, runs the loop in kernels.cpp and sends its outputs.
template <class Args, void (*Kernel)(const Args&, const sdk::Cancellation&)>
void on_host(const Args& args, const sdk::Cancellation& cancellation) {
  struct Mirror {
    void* on_device;
    std::vector<char> bytes;
    Use use;
  };
  std::vector<Mirror> mirrors;
  Call call(args);
  call.for_each_array([&]<class T>(T*& pointer, std::int64_t bytes, Use use) {
    Mirror& mirror =
        mirrors.emplace_back(Mirror{const_cast<std::remove_const_t<T>*>(pointer), std::vector<char>(bytes), use});
    if (use != Use::write) device::copy(mirror.bytes.data(), pointer, bytes, SERRATE_COPY_TO_HOST);
    pointer = reinterpret_cast<T*>(mirror.bytes.data());
  });
  Kernel(call.args, cancellation);
  for (const auto& [on_device, bytes, use] : mirrors) {
    if (use != Use::read) device::copy(on_device, bytes.data(), bytes.size(), SERRATE_COPY_FROM_HOST);
  }
}

template <class Body>
serrate_status locked(serrate_context* context, serrate_error* error, const Body& body) {
  return sdk::guarded(error, [&] {
    const std::scoped_lock lock(context->mutex);
    body();
  });
}

template <auto Kernel, class Args>
serrate_status launch(serrate_context* context, const Args* args, serrate_error* error) {
  return locked(context, error, [&] {
    context->cancellation.check();
    sdk::check_opcodes(*args);
    Kernel(*args, context->cancellation);
  });
}

// If the device is missing, fail here with the reason.
serrate_status probe(serrate_probe* result, serrate_error* error) {
  return sdk::guarded(error, [&] {
    std::snprintf(result->description, sizeof result->description, "memory of its own");
    result->variants[0] = '\0';
  });
}

serrate_status create_context(const serrate_context_options* options, serrate_context** context, serrate_error* error) {
  return sdk::guarded(error, [&] {
    if (options->device != 0) throw std::invalid_argument("it has only device 0");
    if (options->variant != nullptr) throw std::invalid_argument("it has no variants");
    *context = new serrate_context;
  });
}

serrate_status allocate(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  return locked(context, error, [&] {
    *memory = device::allocate(bytes);
    context->meter.add(bytes);
  });
}

void release(serrate_context* context, void* memory, size_t bytes) {
  const std::scoped_lock lock(context->mutex);
  device::release(memory);
  context->meter.remove(bytes);
}

serrate_status copy(serrate_context* context, void* to, const void* from, size_t bytes, int32_t kind,
                    serrate_error* error) {
  return locked(context, error, [&] { device::copy(to, from, bytes, static_cast<serrate_copy_kind>(kind)); });
}

constexpr serrate_plugin_table kTable = {
    .size = sizeof(serrate_plugin_table),
    .abi_major = SERRATE_ABI_MAJOR,
    .abi_minor = SERRATE_ABI_MINOR,
    .name = "reference",
    .memory_space = SERRATE_MEMORY_PRIVATE,
    .probe = probe,
    .create_context = create_context,
    .destroy_context = [](serrate_context* context) { delete context; },
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = [](serrate_context* context, serrate_error* error) { return locked(context, error, device::wait); },
    .memory_stats = [](serrate_context* context, serrate_memory_stats* stats) { context->meter.report(*stats, 0); },
    .trim = [](serrate_context* context) { context->meter.reset_peak(); },
    .set_cancelled = [](serrate_context* context, int32_t cancelled) { context->cancellation.set(cancelled != 0); },
    .order_stream = nullptr,
    // To move a kernel to the device, put a function of your own in place of its on_host<...>.
    .map = launch<on_host<serrate_map_args, kernels::map>>,
    .scan = launch<on_host<serrate_scan_args, kernels::scan>>,
    .compact = launch<on_host<serrate_compact_args, kernels::compact>>,
    .reduce = launch<on_host<serrate_reduce_args, kernels::reduce>>,
    .sort = launch<on_host<serrate_sort_args, kernels::sort>>,
    .scatter = launch<on_host<serrate_scatter_args, kernels::scatter>>,
    .search = launch<on_host<serrate_search_args, kernels::search>>,
    .histogram = launch<on_host<serrate_histogram_args, kernels::histogram>>,
    .has_op = sdk::has_op,
    .download_together = nullptr,
};

}  // namespace

const serrate_plugin_table* serrate_plugin() { return &kTable; }
