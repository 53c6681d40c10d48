// One device, one stream and one memory pool. Every member may be called from several threads at once.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <serrate/sdk/boundary.hpp>
#include <type_traits>
#include <vector>

namespace serrate::cuda {

/// Throws sdk::Failure, saying what was being done, unless the call succeeded.
void check(cudaError_t status, const char* action);

int device_attribute(cudaDeviceAttr attribute, int device);

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

/// Owns a handle of the CUDA runtime. A failure to destroy it is ignored, since the runtime may be exiting.
template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using Event = Owned<cudaEvent_t, cudaEventDestroy>;
Event make_event();

/// Page-locked host memory, and an event that says when the device has finished with it.
struct PinnedBuffer {
  explicit PinnedBuffer(std::size_t bytes);

  Owned<void*, cudaFreeHost> memory;
  Event done = make_event();
};

/// Pinned buffers of one size, kept because making one takes far longer than using it.
class PinnedPool {
  struct Return {
    PinnedPool* pool;
    void operator()(PinnedBuffer* buffer) const;
  };

 public:
  /// Its last transfer may still be running: wait for `done` before touching its memory.
  using Loan = std::unique_ptr<PinnedBuffer, Return>;

  explicit PinnedPool(std::size_t bytes) : bytes_(bytes) {}
  Loan borrow();

 private:
  std::size_t bytes_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<PinnedBuffer>> idle_;
};

/// While it lives, this thread's CUDA calls go to one device. No other device is started.
class DeviceScope {
 public:
  explicit DeviceScope(int device) noexcept;
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int device_;
  void* previous_context_ = nullptr;
};

/// When a program is compiled, as SERRATE_CUDA_COMPILE says.
enum class CompilePolicy : std::uint8_t {
  kNever,
  kHot,     ///< In the background, once a program has done much work. A failure leaves it interpreted.
  kAlways,  ///< Before a program's first run. A failure is an error.
};

/// Throws if the variable names no policy.
CompilePolicy chosen_policy();

/// Its user holds a DeviceScope.
class Context {
 public:
  explicit Context(int device);

  int device() const { return device_; }
  cudaStream_t stream() const { return stream_.get(); }
  /// The compute capability, as 90 for 9.0.
  int architecture() const { return architecture_; }
  CompilePolicy compile_policy() const { return compile_policy_; }
  int processors() const { return processors_; }
  /// How many blocks of that many threads fill the GPU once.
  std::int64_t resident_blocks(int threads) const { return std::int64_t{processors_} * processor_threads_ / threads; }
  /// The most shared memory that a block can have.
  int shared_bytes() const { return shared_bytes_; }
  sdk::Cancellation& cancellation() { return cancellation_; }
  PinnedPool& mailboxes() { return mailboxes_; }
  PinnedPool& stages() { return stages_; }

  void* allocate(std::size_t bytes);
  void release(void* memory, std::size_t bytes) noexcept;
  void report(serrate_memory_stats& stats) const noexcept;
  void trim() noexcept;

  void zero(void* memory, std::size_t bytes) const;
  void synchronize();
  /// Call before queuing that much work. A running kernel cannot be cancelled, so this keeps the queue short.
  void make_room(std::int64_t work);
  void order(cudaStream_t other, bool context_waits) const;

  /// Queues a kernel. `arguments` point at values of exactly its parameters' types.
  void launch(const void* kernel, std::int64_t blocks, int threads, std::size_t shared, void** arguments) const;

 private:
  void empty_pool() noexcept;

  int device_;
  int architecture_;
  CompilePolicy compile_policy_;
  int processors_ = 0;
  int processor_threads_ = 0;
  int shared_bytes_ = 0;
  std::size_t total_bytes_ = 0;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  PinnedPool mailboxes_;
  PinnedPool stages_;
  sdk::MemoryMeter meter_;
  std::atomic<std::int64_t> released_{0};  // Roughly, the bytes released since the pool was emptied and not reused.
  std::atomic<std::int64_t> queued_work_{0};
  sdk::Cancellation cancellation_;
};

struct Grid {
  std::int64_t blocks;
  int threads;
  std::size_t shared_bytes = 0;
};

/// Queues a kernel, unless the grid is empty.
template <class... Parameters>
void launch(const Context& context, void (*kernel)(Parameters...), const Grid& grid,
            const std::type_identity_t<Parameters>&... arguments) {
  void* pointers[] = {const_cast<Parameters*>(&arguments)...};
  context.launch(reinterpret_cast<const void*>(kernel), grid.blocks, grid.threads, grid.shared_bytes, pointers);
}

/// Uninitialised device memory for the work that is queued while it lives. Null if it holds no items.
template <class T>
class Scratch {
  struct Release {
    Context* context;
    std::size_t bytes;
    void operator()(T* memory) const { context->release(memory, bytes); }
  };

 public:
  Scratch(Context& context, std::int64_t count)
      : memory_(count == 0 ? nullptr : static_cast<T*>(context.allocate(count * sizeof(T))),
                Release{&context, count * sizeof(T)}) {}

  T* get() const { return memory_.get(); }

 private:
  std::unique_ptr<T, Release> memory_;
};

}  // namespace serrate::cuda
