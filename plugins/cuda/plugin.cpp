// The table, and the reasons why a machine cannot use it.
#include <serrate/plugin.h>

#include <cstdio>
#include <serrate/sdk/boundary.hpp>
#include <stdexcept>
#include <string>

#include "compiled/cache.hpp"
#include "kernels/kernels.hpp"
#include "runtime/context.hpp"
#include "runtime/transfer.hpp"

struct serrate_context : serrate::cuda::Context {
  using Context::Context;
};

namespace serrate::cuda {
namespace {

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

int count_devices() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw std::runtime_error("no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw std::runtime_error("the NVIDIA driver supports CUDA " + version_text(driver) +
                             ", and this plugin was built with " + version_text(CUDART_VERSION));
  }
  if (status == cudaErrorNoDevice) throw std::runtime_error("no NVIDIA GPU is visible");
  check(status, "start CUDA");
  return count;
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "query the GPU");
  return properties;
}

int architecture_of(const cudaDeviceProp& properties) { return 10 * properties.major + properties.minor; }

[[noreturn]] void refuse_architecture(int device) {
  const cudaDeviceProp properties = properties_of(device);
  throw std::runtime_error(
      std::string("this plugin was built for architecture " SERRATE_CUDA_ARCHITECTURES " and has no code for the ") +
      properties.name + "; rebuild with -DCMAKE_CUDA_ARCHITECTURES=" + std::to_string(architecture_of(properties)));
}

void require_code(int device) {
  const DeviceScope scope(device);
  const cudaError_t status = try_loading_code();
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
      status == cudaErrorUnsupportedPtxVersion) {
    cudaGetLastError();
    refuse_architecture(device);
  }
  check(status, "load the kernels");
}

// Some virtual GPUs have none.
void require_pools(int device) {
  if (device_attribute(cudaDevAttrMemoryPoolsSupported, device) != 0) return;
  throw std::runtime_error(std::string("the driver offers no memory pools (cudaMallocAsync) for the ") +
                           properties_of(device).name + "; a virtual GPU needs unified memory to be enabled");
}

int first_new_enough(int count) {
  for (int device = 0; device < count; ++device) {
    if (architecture_of(properties_of(device)) >= oldest_architecture()) return device;
  }
  refuse_architecture(0);
}

serrate_status probe(serrate_probe* result, serrate_error* error) {
  return sdk::guarded(error, [&] {
    const int count = count_devices();
    // Loading code is the exact check, but among several devices it could start one that is another process's.
    if (count == 1) require_code(0);
    const int device = first_new_enough(count);
    require_pools(device);
    const cudaDeviceProp properties = properties_of(device);
    const std::string others = count > 1 ? ", one of " + std::to_string(count) + " GPUs" : "";
    std::snprintf(result->description, sizeof result->description, "%.128s, %zu GiB, CUDA %s%s", properties.name,
                  properties.totalGlobalMem >> 30, version_text(CUDART_VERSION).c_str(), others.c_str());
    result->variants[0] = '\0';
  });
}

serrate_status probe_compiler(serrate_probe* result, serrate_error* error) {
  return sdk::guarded(error, [&] {
    const int architecture = architecture_of(properties_of(first_new_enough(count_devices())));
    std::snprintf(result->description, sizeof result->description, "%s", compiled::try_compiler(architecture).c_str());
  });
}

serrate_status create_context(const serrate_context_options* options, serrate_context** context, serrate_error* error) {
  return sdk::guarded(error, [&] {
    const int count = count_devices();
    if (options->device < 0 || options->device >= count) {
      throw std::invalid_argument(count == 1 ? "it has only device 0"
                                             : "it has only devices 0 to " + std::to_string(count - 1));
    }
    if (options->variant != nullptr) throw std::invalid_argument("it has no variants");
    require_code(options->device);
    require_pools(options->device);
    const DeviceScope scope(options->device);
    auto made = std::make_unique<serrate_context>(options->device);
    compiled::load_recent_kernels(*made);
    *context = made.release();
  });
}

void destroy_context(serrate_context* context) {
  const DeviceScope scope(context->device());
  cudaStreamSynchronize(context->stream());
  delete context;
}

template <class Body>
serrate_status on_device(const Context* context, serrate_error* error, const Body& body) {
  const DeviceScope scope(context->device());
  return sdk::guarded(error, body);
}

serrate_status allocate(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  return on_device(context, error, [&] { *memory = context->allocate(bytes); });
}

void release(serrate_context* context, void* memory, size_t bytes) {
  const DeviceScope scope(context->device());
  context->release(memory, bytes);
}

serrate_status copy(serrate_context* context, void* to, const void* from, size_t bytes, int32_t kind,
                    serrate_error* error) {
  if (bytes == 0) return SERRATE_OK;
  return on_device(context, error, [&] {
    if (kind == SERRATE_COPY_FROM_HOST) return upload(*context, to, from, bytes);
    if (kind == SERRATE_COPY_TO_HOST) return download(*context, to, from, bytes);
    copy_within(*context, to, from, bytes);
  });
}

serrate_status download_ranges(serrate_context* context, const serrate_download* ranges, size_t count,
                               serrate_error* error) {
  return on_device(context, error, [&] { download_together(*context, {ranges, count}); });
}

serrate_status synchronize(serrate_context* context, serrate_error* error) {
  return on_device(context, error, [&] { context->synchronize(); });
}

void memory_stats(serrate_context* context, serrate_memory_stats* stats) {
  const DeviceScope scope(context->device());
  context->report(*stats);
}

void trim(serrate_context* context) {
  const DeviceScope scope(context->device());
  context->trim();
}

serrate_status order_stream(serrate_context* context, void* stream, int32_t context_waits, serrate_error* error) {
  return on_device(context, error, [&] { context->order(static_cast<cudaStream_t>(stream), context_waits != 0); });
}

template <class Args, void (*Kernel)(Context&, const Args&)>
serrate_status call(serrate_context* context, const Args* args, serrate_error* error) {
  return on_device(context, error, [&] {
    context->cancellation().check();
    sdk::check_opcodes(*args);
    Kernel(*context, *args);
  });
}

constexpr serrate_plugin_table kTable = {
    .size = sizeof(serrate_plugin_table),
    .abi_major = SERRATE_ABI_MAJOR,
    .abi_minor = SERRATE_ABI_MINOR,
    .name = "cuda",
    .memory_space = SERRATE_MEMORY_CUDA,
    .probe = probe,
    .create_context = create_context,
    .destroy_context = destroy_context,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
    .memory_stats = memory_stats,
    .trim = trim,
    .set_cancelled = [](serrate_context* context, int32_t cancelled) { context->cancellation().set(cancelled != 0); },
    .order_stream = order_stream,
    .map = call<serrate_map_args, map>,
    .scan = call<serrate_scan_args, scan>,
    .compact = call<serrate_compact_args, compact>,
    .reduce = call<serrate_reduce_args, reduce>,
    .sort = call<serrate_sort_args, sort>,
    .scatter = call<serrate_scatter_args, scatter>,
    .search = call<serrate_search_args, search>,
    .histogram = call<serrate_histogram_args, histogram>,
    .has_op = sdk::has_op,
    .download_together = download_ranges,
    .gpu_number = nullptr,
    .probe_compiler = probe_compiler,
};

}  // namespace
}  // namespace serrate::cuda

const serrate_plugin_table* serrate_plugin() { return &serrate::cuda::kTable; }
