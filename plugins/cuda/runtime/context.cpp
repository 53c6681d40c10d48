#include "runtime/context.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <string>

#include "runtime/tuning.hpp"

namespace serrate::cuda {
namespace {

// What a kernel may have without asking.
constexpr std::size_t kDefaultSharedBytes = std::size_t{48} * 1024;

std::int64_t pool_attribute(cudaMemPool_t pool, cudaMemPoolAttr attribute) {
  std::int64_t value = 0;
  cudaMemPoolGetAttribute(pool, attribute, &value);
  return value;
}

// Choosing the previous device again through the runtime would start it, and take half a gigabyte of its memory. The
// driver can also go back to having none.
struct DriverContexts {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  int (*get)(void**) = reinterpret_cast<decltype(get)>(dlsym(library, "cuCtxGetCurrent"));
  int (*set)(void*) = reinterpret_cast<decltype(set)>(dlsym(library, "cuCtxSetCurrent"));
};

// Only once the runtime has found a driver.
const DriverContexts& driver_contexts() {
  static const DriverContexts calls;
  return calls;
}

}  // namespace

CompilePolicy chosen_policy() {
  // Earlier runtimes cannot load machine code.
  constexpr bool kCanLoad = CUDART_VERSION >= 12080;
  const char* variable = std::getenv("SERRATE_CUDA_COMPILE");
  const std::string name = variable == nullptr ? "" : variable;
  if (name.empty() || name == "hot") return kCanLoad ? CompilePolicy::kHot : CompilePolicy::kNever;
  if (name == "never") return CompilePolicy::kNever;
  if (name == "always") return CompilePolicy::kAlways;
  throw std::invalid_argument("SERRATE_CUDA_COMPILE is \"" + name + "\", which is not never, hot or always");
}

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Otherwise CUB would report this error again.
  throw sdk::Failure(status == cudaErrorMemoryAllocation ? SERRATE_OUT_OF_MEMORY : SERRATE_FAILED,
                     std::string("cannot ") + action + ": " + cudaGetErrorString(status));
}

int device_attribute(cudaDeviceAttr attribute, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "query the GPU");
  return value;
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  return Event(event);
}

PinnedBuffer::PinnedBuffer(std::size_t bytes) {
  void* pinned = nullptr;
  check(cudaMallocHost(&pinned, bytes), ("allocate " + std::to_string(bytes) + " bytes of pinned host memory").c_str());
  memory.reset(pinned);
}

void PinnedPool::Return::operator()(PinnedBuffer* buffer) const {
  const std::lock_guard lock(pool->mutex_);
  try {
    pool->idle_.emplace_back(buffer);
  } catch (const std::bad_alloc&) {
    // Freeing it waits for its last transfer.
    delete buffer;
  }
}

PinnedPool::Loan PinnedPool::borrow() {
  std::unique_ptr<PinnedBuffer> buffer;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    buffer = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!buffer) buffer = std::make_unique<PinnedBuffer>(bytes_);
  return {buffer.release(), Return{this}};
}

DeviceScope::DeviceScope(int device) noexcept : device_(device) {
  driver_contexts().get(&previous_context_);
  cudaSetDevice(device_);
}

DeviceScope::~DeviceScope() {
  // A thread with no context is on device 0 already.
  if (previous_context_ != nullptr || device_ != 0) driver_contexts().set(previous_context_);
}

Context::Context(int device)
    : device_(device),
      architecture_(10 * device_attribute(cudaDevAttrComputeCapabilityMajor, device) +
                    device_attribute(cudaDevAttrComputeCapabilityMinor, device)),
      compile_policy_(chosen_policy()),
      processors_(device_attribute(cudaDevAttrMultiProcessorCount, device)),
      processor_threads_(device_attribute(cudaDevAttrMaxThreadsPerMultiProcessor, device)),
      shared_bytes_(device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)),
      mailboxes_(kMailboxBytes),
      stages_(kStageBytes) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_.reset(stream);

  std::size_t free_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes_), "read the memory size");

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
  pool_.reset(pool);
  // By default a pool gives its memory back at every synchronization.
  std::uint64_t threshold = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold), "configure the memory pool");
  // Pinning memory takes longer than a small query, so the first result does not wait for it.
  mailboxes_.borrow();
}

void* Context::allocate(std::size_t bytes) {
  // Emptying the pool could not help such a request, and would slow the ones after it.
  if (bytes > total_bytes_) {
    throw sdk::Failure(SERRATE_OUT_OF_MEMORY, "cannot allocate " + std::to_string(bytes) + " bytes: GPU " +
                                                  std::to_string(device_) + " has " + std::to_string(total_bytes_));
  }
  void* memory = nullptr;
  cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream());
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    empty_pool();
    status = cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream());
  }
  if (status != cudaSuccess) {
    check(status, ("allocate " + std::to_string(bytes) + " bytes on GPU " + std::to_string(device_)).c_str());
  }
  meter_.add(bytes);
  released_ -= std::min(released_.load(), static_cast<std::int64_t>(bytes));
  return memory;
}

void Context::release(void* memory, std::size_t bytes) noexcept {
  // This fails during exit, when the memory is gone anyway.
  if (cudaFreeAsync(memory, stream()) != cudaSuccess) cudaGetLastError();
  meter_.remove(bytes);
  released_ += static_cast<std::int64_t>(bytes);
}

void Context::report(serrate_memory_stats& stats) const noexcept {
  const std::int64_t reserved = pool_attribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent);
  const std::int64_t used = pool_attribute(pool_.get(), cudaMemPoolAttrUsedMemCurrent);
  // The pool grows in large blocks, whose untouched parts it cannot give back.
  meter_.report(stats, std::max<std::int64_t>(std::min(reserved - used, released_.load()), 0));
}

void Context::empty_pool() noexcept {
  released_ = 0;
  cudaStreamSynchronize(stream());
  cudaMemPoolTrimTo(pool_.get(), 0);
}

void Context::trim() noexcept {
  empty_pool();
  meter_.reset_peak();
}

void Context::zero(void* memory, std::size_t bytes) const {
  check(cudaMemsetAsync(memory, 0, bytes, stream()), "clear GPU memory");
}

void Context::synchronize() {
  queued_work_ = 0;
  check(cudaStreamSynchronize(stream()), "finish the GPU's work");
}

void Context::make_room(std::int64_t work) {
  if (queued_work_ + work > kMostQueuedWork) synchronize();
  queued_work_ += work;
}

void Context::order(cudaStream_t other, bool context_waits) const {
  if (reinterpret_cast<std::intptr_t>(other) == -1) return check(cudaDeviceSynchronize(), "finish the GPU's work");
  const Event event = make_event();
  check(cudaEventRecord(event.get(), context_waits ? other : stream()), "record an event");
  check(cudaStreamWaitEvent(context_waits ? stream() : other, event.get()), "wait for a stream");
}

void Context::launch(const void* kernel, std::int64_t blocks, int threads, std::size_t shared, void** arguments) const {
  cancellation_.check();
  if (blocks == 0) return;
  if (blocks > std::numeric_limits<int>::max()) throw sdk::Failure(SERRATE_FAILED, "too many items for one GPU");
  // Always the same limit, so that threads which launch one kernel cannot lower it for each other.
  if (shared > kDefaultSharedBytes) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes_),
          "reserve shared memory");
  }
  check(cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), arguments, shared, stream()), "launch a kernel");
}

}  // namespace serrate::cuda
