#include "context.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "team.hpp"

namespace serrate::kokkos {
namespace {

// Fresh host memory faults, so up to this much is kept for reuse. Allocating on a device is slower still, and there the
// pool may also grow to twice what has been in use at once.
constexpr std::size_t kMostPooledBytes = std::size_t{2} << 30;

std::mutex launch_mutex;
std::atomic<std::thread::id> latest_holder;
bool has_started = false;

void start_kokkos() {
  start_team();
#if KOKKOS_VERSION >= 30700
  Kokkos::initialize(Kokkos::InitializationSettings().set_disable_warnings(true));
#else
  Kokkos::InitArguments arguments;
  arguments.disable_warnings = true;
  Kokkos::initialize(arguments);
#endif
  // Registered after Kokkos's own statics were made, so it runs before they are destroyed.
  std::atexit([] {
    std::unique_lock lock(launch_mutex, std::try_to_lock);
    // OpenMP calls exit() from within a launch.
    if (!lock && latest_holder == std::this_thread::get_id()) return;
    if (!lock) lock.lock();
    if (!Kokkos::is_initialized()) return;
    // Finalising runs on every thread of a team. Without room for one, the process ends as it is.
    if (serrate_error ignored; sdk::guarded(&ignored, start_team) == SERRATE_OK) Kokkos::finalize();
  });
}

// Sizes round up to one of eight in each octave, so that a block fits later requests of about its size.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 256);
  return (bytes + step - 1) / step * step;
}

void* try_allocate(std::size_t size) {
  try {
    return Memory().allocate(size);
  } catch (const std::exception&) {  // Its type depends on the version.
    return nullptr;
  }
}

// Arrays can outlive Kokkos during exit, when their memory is about to go back anyway.
bool try_deallocate(void* memory, std::size_t size) noexcept {
  try {
    if (Kokkos::is_initialized()) Memory().deallocate(memory, size);
    return true;
  } catch (const std::exception&) {  // Kokkos allocates labels on the way.
    return false;
  }
}

template <class To, class From>
void copy_between(void* to, const void* from, std::size_t bytes) {
  using Unmanaged = Kokkos::MemoryTraits<Kokkos::Unmanaged>;
  Kokkos::deep_copy(Kokkos::View<char*, To, Unmanaged>(static_cast<char*>(to), bytes),
                    Kokkos::View<const char*, From, Unmanaged>(static_cast<const char*>(from), bytes));
}

}  // namespace

std::unique_lock<std::mutex> acquire_kokkos() {
  std::unique_lock lock(launch_mutex);
  latest_holder = std::this_thread::get_id();
  if (!Kokkos::is_initialized()) {
#if KOKKOS_VERSION >= 30700
    has_started |= Kokkos::is_finalized();
#endif
    if (has_started) throw std::runtime_error("Kokkos has been finalised, and cannot start again in this process");
    start_kokkos();
  }
  has_started = true;
  // A fork leaves a thread pool behind, and Kokkos would wait for it for ever.
  static const pid_t pool_process = kOnHost && Execution().concurrency() > 1 ? getpid() : 0;
  if (pool_process != 0 && getpid() != pool_process) throw std::runtime_error("Kokkos's threads do not survive a fork");
  return lock;
}

void copy_bytes(void* to, const void* from, std::size_t bytes, serrate_copy_kind kind) {
  if (bytes == 0) return;
  if (kOnHost) {
    Execution().fence();
    std::memcpy(to, from, bytes);
  } else if (kind == SERRATE_COPY_FROM_HOST) {
    copy_between<Memory, Kokkos::HostSpace>(to, from, bytes);
  } else if (kind == SERRATE_COPY_TO_HOST) {
    copy_between<Kokkos::HostSpace, Memory>(to, from, bytes);
  } else {
    copy_between<Memory, Memory>(to, from, bytes);
  }
}

void* Context::allocate(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  void* memory = nullptr;
  if (bytes <= PTRDIFF_MAX / 2) {
    const std::size_t size = size_class(bytes);
    if (auto node = pool_.extract(size)) {
      pooled_bytes_ -= size;
      memory = node.mapped();
      spare_nodes_.insert(std::move(node));
    } else {
      const auto spare = spare_nodes_.emplace(size, nullptr);
      if (memory = try_allocate(size); memory == nullptr) {
        empty_pool();
        memory = try_allocate(size);
      }
      if (memory == nullptr) spare_nodes_.erase(spare);
    }
  }
  if (memory == nullptr) {
    throw sdk::Failure(SERRATE_OUT_OF_MEMORY,
                       "cannot allocate " + std::to_string(bytes) + " bytes in " + Memory::name());
  }
  meter_.add(bytes);
  return memory;
}

void Context::release(void* memory, std::size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  const std::size_t size = size_class(bytes);
  meter_.remove(bytes);
  serrate_memory_stats stats{};
  meter_.report(stats, 0);
  const std::size_t limit = std::max<std::size_t>(kMostPooledBytes, kOnHost ? 0 : 2 * stats.peak_bytes);
  auto node = spare_nodes_.extract(size);
  if (size > limit && try_deallocate(memory, size)) return;
  if (pooled_bytes_ + size > limit) empty_pool();
  node.mapped() = memory;
  pool_.insert(std::move(node));
  pooled_bytes_ += size;
}

void Context::empty_pool() noexcept {
  std::erase_if(pool_, [this](const auto& block) {
    const bool was_freed = try_deallocate(block.second, block.first);
    if (was_freed) pooled_bytes_ -= block.first;
    return was_freed;
  });
}

void Context::trim() noexcept {
  const std::scoped_lock lock(mutex_);
  empty_pool();
  meter_.reset_peak();
}

void Context::report(serrate_memory_stats& stats) {
  const std::scoped_lock lock(mutex_);
  meter_.report(stats, static_cast<int64_t>(pooled_bytes_));
}

}  // namespace serrate::kokkos
