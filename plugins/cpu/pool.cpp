#include "pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "system.hpp"

namespace serrate::cpu {
namespace {

// The C library reuses smaller blocks well by itself.
constexpr std::size_t kSmallestPooled = 32 << 10;
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kCacheLine = 64;
// The pool holds at most this share of the memory, in few enough blocks to search in turn.
constexpr std::size_t kShareOfMemory = 4;
constexpr std::size_t kMostBlocks = 256;

// Four sizes to an octave: a block fits later requests of about its size, and is at most a quarter too large.
std::size_t block_size(std::size_t bytes) {
  const std::size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) / step * step;
}

void* from_system(std::size_t size) {
  if (size < kSmallestPooled) return std::malloc(size);
  const bool huge = size >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, size) != 0) return nullptr;
#if defined(MADV_HUGEPAGE)
  if (huge) madvise(memory, size, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace

Pool::Pool() : limit_(usable_memory() / kShareOfMemory) {}

void* Pool::allocate(std::size_t bytes) {
  if (bytes > PTRDIFF_MAX / 2) throw std::bad_alloc();
  const bool pooled = bytes >= kSmallestPooled;
  const std::size_t size = pooled ? block_size(bytes) : bytes;
  void* memory = pooled ? reuse(size) : nullptr;
  if (memory == nullptr) memory = from_system(size);
  if (memory == nullptr) {
    empty();
    memory = from_system(size);
  }
  if (memory == nullptr) throw std::bad_alloc();
  meter_.add(bytes);
  return memory;
}

void* Pool::reuse(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(kept_, size, &Block::size);
  if (found == kept_.end()) return nullptr;
  void* memory = found->memory;
  kept_bytes_ -= size;
  kept_.erase(found);
  return memory;
}

void Pool::release(void* memory, std::size_t bytes) noexcept {
  meter_.remove(bytes);
  if (bytes < kSmallestPooled || block_size(bytes) > limit_) return std::free(memory);
  const std::scoped_lock lock(mutex_);
  try {
    kept_.push_front({memory, block_size(bytes)});
  } catch (const std::bad_alloc&) {
    return std::free(memory);
  }
  kept_bytes_ += kept_.front().size;
  for (; kept_bytes_ > limit_ || kept_.size() > kMostBlocks; kept_.pop_back()) {
    kept_bytes_ -= kept_.back().size;
    std::free(kept_.back().memory);
  }
}

void Pool::empty() {
  const std::scoped_lock lock(mutex_);
  for (const Block& block : kept_) std::free(block.memory);
  kept_.clear();
  kept_bytes_ = 0;
}

void Pool::trim() {
  empty();
  meter_.reset_peak();
}

void Pool::report(serrate_memory_stats& stats) {
  const std::scoped_lock lock(mutex_);
  meter_.report(stats, static_cast<std::int64_t>(kept_bytes_));
}

}  // namespace serrate::cpu
