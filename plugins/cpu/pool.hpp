// Host memory that is kept for reuse, because the page faults of a fresh buffer cost more than most kernels.
#pragma once

#include <cstddef>
#include <mutex>
#include <serrate/sdk/boundary.hpp>

#include "ranges.hpp"

namespace serrate::cpu {

class Pool {
 public:
  Pool();

  /// Throws an sdk::Failure that names the size.
  void* allocate(std::size_t bytes);
  void release(void* memory, std::size_t bytes) noexcept;
  void trim();
  void report(serrate_memory_stats& stats);

 private:
  void* try_allocating(std::size_t bytes);
  FreeRanges& ranges_for(std::size_t bytes);
  void empty();

  sdk::MemoryMeter meter_;
  std::size_t limit_;
  std::mutex mutex_;
  /// Apart, so that a small block that lives long splits no large range and holds no huge page.
  FreeRanges small_{false};
  FreeRanges large_{true};
};

/// Uninitialised items that a kernel borrows, aligned to a cache line.
template <class T>
class Scratch {
 public:
  Scratch(Pool& pool, std::size_t count)
      : pool_(pool),
        bytes_(count == 0 ? 0 : count * sizeof(T) + kLine),
        memory_(count == 0 ? nullptr : pool.allocate(bytes_)) {}
  ~Scratch() {
    if (memory_ != nullptr) pool_.release(memory_, bytes_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return reinterpret_cast<T*>((reinterpret_cast<std::uintptr_t>(memory_) + kLine - 1) & -kLine); }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  static constexpr std::size_t kLine = 64;

  Pool& pool_;
  std::size_t bytes_;
  void* memory_;
};

}  // namespace serrate::cpu
