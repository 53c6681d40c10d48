// The table.
#include <serrate/plugin.h>

#include "kernels.hpp"
#include "team.hpp"

struct serrate_context : serrate::kokkos::Context {
  int32_t gpu_number = 0;
};

namespace serrate::kokkos {
namespace {

// HIP's runtime has CUDA's functions under another prefix.
#if defined(KOKKOS_ENABLE_CUDA)
#define SERRATE_GPU(name) cuda##name
constexpr int kGpuMemory = std::is_same_v<Memory, Kokkos::CudaSpace> ? SERRATE_MEMORY_CUDA : SERRATE_MEMORY_PRIVATE;
int chosen_gpu() { return Kokkos::Cuda().cuda_device(); }
#elif defined(KOKKOS_ENABLE_HIP)
#define SERRATE_GPU(name) hip##name
constexpr int kGpuMemory = SERRATE_MEMORY_ROCM;
int chosen_gpu() { return Execution().hip_device(); }
#endif

#if defined(SERRATE_GPU)
void check_gpu(SERRATE_GPU(Error_t) status) {
  if (status != SERRATE_GPU(Success)) throw std::runtime_error(SERRATE_GPU(GetErrorString)(status));
}

// Kokkos would end the process instead.
void require_device() {
  int count = 0;
  check_gpu(SERRATE_GPU(GetDeviceCount)(&count));
}

// Every call has finished its own work by the time it returns, so only one direction needs anything.
serrate_status order_stream(serrate_context* context, void* stream, int32_t context_waits, serrate_error* error) {
  return sdk::guarded(error, [&] {
    if (context_waits == 0) return;
    // The default streams are those of the thread's current GPU, which need not be Kokkos's.
    int current = 0;
    check_gpu(SERRATE_GPU(GetDevice)(&current));
    check_gpu(SERRATE_GPU(SetDevice)(context->gpu_number));
    const auto status = reinterpret_cast<std::intptr_t>(stream) == -1
                            ? SERRATE_GPU(DeviceSynchronize)()
                            : SERRATE_GPU(StreamSynchronize)(static_cast<SERRATE_GPU(Stream_t)>(stream));
    check_gpu(SERRATE_GPU(SetDevice)(current));
    check_gpu(status);
  });
}
#else
constexpr int kGpuMemory = SERRATE_MEMORY_PRIVATE;
int chosen_gpu() { return 0; }
void require_device() {}
constexpr std::nullptr_t order_stream = nullptr;
#endif

serrate_status probe(serrate_probe* result, serrate_error* error) {
  return sdk::guarded(error, [&] {
    require_device();
    std::snprintf(result->description, sizeof result->description, "Kokkos %d.%d.%d, %s execution space",
                  KOKKOS_VERSION / 10000, KOKKOS_VERSION / 100 % 100, KOKKOS_VERSION % 100, Execution::name());
    result->variants[0] = '\0';
  });
}

serrate_status create_context(const serrate_context_options* options, serrate_context** context, serrate_error* error) {
  return sdk::guarded(error, [&] {
    if (options->device != 0) throw std::invalid_argument("it has only device 0, the one that Kokkos chose");
    if (options->variant != nullptr) throw std::invalid_argument("it has no variants");
    require_device();
    const auto lock = acquire_kokkos();
    *context = new serrate_context;
    (*context)->gpu_number = chosen_gpu();
  });
}

template <class Body>
serrate_status with_kokkos(Context& context, bool needs_team, serrate_error* error, const Body& body) {
  return sdk::guarded(error, [&] {
    const auto lock = acquire_kokkos();
    try {
      if (needs_team) start_team();
    } catch (const std::exception&) {
      // The pool may hold the room that the threads' stacks need.
      context.trim();
      start_team();
    }
    body();
  });
}

serrate_status allocate(serrate_context* context, size_t bytes, void** memory, serrate_error* error) {
  return with_kokkos(*context, false, error, [&] { *memory = context->allocate(bytes); });
}

serrate_status copy(serrate_context* context, void* to, const void* from, size_t bytes, int32_t kind,
                    serrate_error* error) {
  return with_kokkos(*context, false, error,
                     [&] { copy_bytes(to, from, bytes, static_cast<serrate_copy_kind>(kind)); });
}

template <class Args, void (*Kernel)(Context&, const Args&)>
serrate_status launch(serrate_context* context, const Args* args, serrate_error* error) {
  return with_kokkos(*context, kOnHost, error, [&] {
    context->cancellation.check();
    sdk::check_opcodes(*args);
    try {
      Kernel(*context, *args);
    } catch (...) {
      Execution().fence();
      throw;
    }
    Execution().fence();
  });
}

constexpr serrate_plugin_table kTable = {
    .size = sizeof(serrate_plugin_table),
    .abi_major = SERRATE_ABI_MAJOR,
    .abi_minor = SERRATE_ABI_MINOR,
    .name = "kokkos",
    .memory_space = kOnHost ? SERRATE_MEMORY_HOST : kGpuMemory,
    .probe = probe,
    .create_context = create_context,
    .destroy_context = [](serrate_context* context) { delete context; },
    .allocate = allocate,
    .release = [](serrate_context* context, void* memory, size_t bytes) { context->release(memory, bytes); },
    .copy = copy,
    .synchronize = [](serrate_context*, serrate_error*) { return SERRATE_OK; },
    .memory_stats = [](serrate_context* context, serrate_memory_stats* stats) { context->report(*stats); },
    .trim = [](serrate_context* context) { context->trim(); },
    .set_cancelled = [](serrate_context* context, int32_t cancelled) { context->cancellation.set(cancelled != 0); },
    .order_stream = order_stream,
    .map = launch<serrate_map_args, map>,
    .scan = launch<serrate_scan_args, scan>,
    .compact = launch<serrate_compact_args, compact>,
    .reduce = launch<serrate_reduce_args, reduce>,
    .sort = launch<serrate_sort_args, sort>,
    .scatter = launch<serrate_scatter_args, scatter>,
    .search = launch<serrate_search_args, search>,
    .histogram = launch<serrate_histogram_args, histogram>,
    .has_op = sdk::has_op,
    .download_together = nullptr,
    .gpu_number = [](serrate_context* context) { return context->gpu_number; },
};

}  // namespace
}  // namespace serrate::kokkos

const serrate_plugin_table* serrate_plugin() { return &serrate::kokkos::kTable; }
