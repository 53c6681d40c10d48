// The table, the context and host memory.
#include <serrate/plugin.h>

#include <cstdlib>
#include <cstring>
#include <serrate/sdk/boundary.hpp>

#include "kernels.hpp"

namespace sdk = serrate::sdk;

struct serrate_context {
  sdk::MemoryMeter meter;
  sdk::Cancellation cancellation;
};

namespace {

serrate_status probe(serrate_probe* result, serrate_error* /*error*/) {
  std::snprintf(result->description, sizeof result->description, "plain serial loops");
  result->variants[0] = '\0';
  return SERRATE_OK;
}

serrate_status create_context(const serrate_context_options* options, serrate_context** context, serrate_error* error) {
  return sdk::guarded(error, [&] {
    if (options->device != 0) throw std::invalid_argument("it has only device 0");
    if (options->variant != nullptr) throw std::invalid_argument("it has no variants");
    *context = new serrate_context;
  });
}

serrate_status allocate(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  return sdk::guarded(error, [&] {
    *memory = std::malloc(bytes);
    if (*memory == nullptr) throw std::bad_alloc();
    context->meter.add(bytes);
  });
}

void release(serrate_context* context, void* memory, size_t bytes) {
  std::free(memory);
  context->meter.remove(bytes);
}

serrate_status copy(serrate_context* /*context*/, void* to, const void* from, size_t bytes, int32_t /*kind*/,
                    serrate_error* /*error*/) {
  if (bytes != 0) std::memcpy(to, from, bytes);
  return SERRATE_OK;
}

template <class Args, void (*Kernel)(const Args&, const sdk::Cancellation&)>
serrate_status launch(serrate_context* context, const Args* args, serrate_error* error) {
  return sdk::guarded(error, [&] {
    context->cancellation.check();
    sdk::check_opcodes(*args);
    Kernel(*args, context->cancellation);
  });
}

constexpr serrate_plugin_table kTable = {
    .size = sizeof(serrate_plugin_table),
    .abi_major = SERRATE_ABI_MAJOR,
    .abi_minor = SERRATE_ABI_MINOR,
    .name = "reference",
    .memory_space = SERRATE_MEMORY_HOST,
    .probe = probe,
    .create_context = create_context,
    .destroy_context = [](serrate_context* context) { delete context; },
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = [](serrate_context*, serrate_error*) { return SERRATE_OK; },
    .memory_stats = [](serrate_context* context, serrate_memory_stats* stats) { context->meter.report(*stats, 0); },
    .trim = [](serrate_context* context) { context->meter.reset_peak(); },
    .set_cancelled = [](serrate_context* context, int32_t cancelled) { context->cancellation.set(cancelled != 0); },
    .order_stream = nullptr,
    .map = launch<serrate_map_args, kernels::map>,
    .scan = launch<serrate_scan_args, kernels::scan>,
    .compact = launch<serrate_compact_args, kernels::compact>,
    .reduce = launch<serrate_reduce_args, kernels::reduce>,
    .sort = launch<serrate_sort_args, kernels::sort>,
    .scatter = launch<serrate_scatter_args, kernels::scatter>,
    .search = launch<serrate_search_args, kernels::search>,
    .histogram = launch<serrate_histogram_args, kernels::histogram>,
    .has_op = sdk::has_op,
    .download_together = nullptr,
};

}  // namespace

const serrate_plugin_table* serrate_plugin() { return &kTable; }
