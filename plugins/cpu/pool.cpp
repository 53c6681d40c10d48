#include "pool.hpp"

#include <cstdlib>

#include "base/resources.hpp"

namespace serrate::cpu {
namespace {

// The C library reuses smaller blocks well by itself.
constexpr std::size_t kSmallestPooled = 32 << 10;
constexpr std::size_t kSmallestLarge = 4 << 20;
// The pool holds at most this share of the memory.
constexpr std::size_t kShareOfMemory = 4;

std::size_t whole_pages(std::size_t bytes) {
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page;
}

[[noreturn]] void refuse(std::size_t bytes) {
  throw sdk::Failure(SERRATE_OUT_OF_MEMORY, "out of host memory, asking for " + std::to_string(bytes) + " bytes");
}

}  // namespace

Pool::Pool() : limit_(resources::usable_memory() / kShareOfMemory) {}

FreeRanges& Pool::ranges_for(std::size_t bytes) { return bytes < kSmallestLarge ? small_ : large_; }

void* Pool::try_allocating(std::size_t bytes) {
  if (bytes < kSmallestPooled) return std::malloc(bytes);
  const std::scoped_lock lock(mutex_);
  return ranges_for(bytes).take(whole_pages(bytes));
}

void* Pool::allocate(std::size_t bytes) {
  if (bytes > PTRDIFF_MAX / 2) refuse(bytes);
  void* memory = try_allocating(bytes);
  if (memory == nullptr) {
    empty();
    memory = try_allocating(bytes);
  }
  if (memory == nullptr) refuse(bytes);
  meter_.add(bytes);
  return memory;
}

void Pool::release(void* memory, std::size_t bytes) noexcept {
  meter_.remove(bytes);
  if (bytes < kSmallestPooled) return std::free(memory);
  const std::scoped_lock lock(mutex_);
  ranges_for(bytes).give(memory, whole_pages(bytes));
  small_.shrink_to(limit_ / 2);
  large_.shrink_to(limit_ - small_.bytes());
}

void Pool::empty() {
  const std::scoped_lock lock(mutex_);
  small_.shrink_to(0);
  large_.shrink_to(0);
}

void Pool::trim() {
  empty();
  meter_.reset_peak();
}

void Pool::report(serrate_memory_stats& stats) {
  const std::scoped_lock lock(mutex_);
  meter_.report(stats, static_cast<std::int64_t>(small_.bytes() + large_.bytes()));
}

}  // namespace serrate::cpu
