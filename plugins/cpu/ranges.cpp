#include "ranges.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace serrate::cpu {
namespace {

constexpr std::size_t kHugePage = 2 << 20;

void* pointer(std::uintptr_t address) { return reinterpret_cast<void*>(address); }

// Zero if it fails.
std::uintptr_t map(std::uintptr_t wish, std::size_t size, int access = PROT_READ | PROT_WRITE) {
  void* memory = mmap(pointer(wish), size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? 0 : reinterpret_cast<std::uintptr_t>(memory);
}

void unmap(std::uintptr_t start, std::size_t size) {
  if (size != 0) munmap(pointer(start), size);
}

// The middle of a wide gap in the address space, whose upper half the rest of the process fills first. Zero if a limit
// forbids looking.
std::uintptr_t find_open_space() {
  constexpr std::size_t kRoom = std::size_t{64} << 30;
  const std::uintptr_t gap = map(0, 2 * kRoom, PROT_NONE);
  if (gap == 0) return 0;
  unmap(gap, 2 * kRoom);
  return (gap + kRoom) / kHugePage * kHugePage;
}

std::uintptr_t map_below(std::uintptr_t end, std::size_t size) {
  if (end <= size) return 0;
  const std::uintptr_t start = map(end - size, size);
  if (start == end - size) return start;
  if (start != 0) unmap(start, size);
  return 0;
}

std::uintptr_t map_anywhere(std::size_t size) {
  const std::uintptr_t wide = map(0, size + kHugePage);
  if (wide == 0) return 0;
  const std::uintptr_t start = (wide + kHugePage) / kHugePage * kHugePage;
  unmap(wide, start - wide);
  unmap(start + size, wide + kHugePage - start);
  return start;
}

}  // namespace

// Mappings grow downward, and a request takes a range's upper end. So pages that have been touched go before fresh
// ones.
void* FreeRanges::take(std::size_t size) noexcept {
  if (by_size_.empty() || by_size_.rbegin()->first < size) grow(size);
  const auto best = by_size_.lower_bound({size, 0});
  if (best == by_size_.end()) return nullptr;
  const auto [found, start] = *best;
  erase(start, found);
  if (found > size) insert(start, found - size);
  return pointer(start + found - size);
}

void FreeRanges::grow(std::size_t size) noexcept {
  size = (size + kHugePage - 1) / kHugePage * kHugePage;
  // Only mappings that touch can merge.
  std::uintptr_t start = map_below(latest_mapping_, size);
  if (start == 0) start = map_below(find_open_space(), size);
  if (start == 0) start = map_anywhere(size);
  if (start == 0) return;
  if (wants_huge_pages_) madvise(pointer(start), size, MADV_HUGEPAGE);
  latest_mapping_ = start;
  give(pointer(start), size);
}

void FreeRanges::give(void* memory, std::size_t size) noexcept {
  auto start = reinterpret_cast<std::uintptr_t>(memory);
  if (const auto above = by_start_.find(start + size); above != by_start_.end()) {
    size += above->second;
    erase(above->first, above->second);
  }
  if (auto below = by_start_.lower_bound(start); below != by_start_.begin()) {
    const auto [its_start, its_size] = *--below;
    if (its_start + its_size == start) {
      erase(its_start, its_size);
      start = its_start;
      size += its_size;
    }
  }
  insert(start, size);
}

// The smallest ranges go first, being the least use.
void FreeRanges::shrink_to(std::size_t most) noexcept {
  while (bytes_ > most) {
    const auto [size, start] = *by_size_.begin();
    const std::size_t dropped = std::min(size, (bytes_ - most + kHugePage - 1) / kHugePage * kHugePage);
    erase(start, size);
    unmap(start, dropped);
    if (dropped < size) insert(start + dropped, size - dropped);
    if (start == latest_mapping_) latest_mapping_ += dropped;
  }
}

void FreeRanges::insert(std::uintptr_t start, std::size_t size) noexcept {
  try {
    by_start_.emplace(start, size);
    by_size_.emplace(size, start);
    bytes_ += size;
  } catch (const std::bad_alloc&) {
    by_start_.erase(start);
    unmap(start, size);
  }
}

void FreeRanges::erase(std::uintptr_t start, std::size_t size) noexcept {
  by_start_.erase(start);
  by_size_.erase({size, start});
  bytes_ -= size;
}

}  // namespace serrate::cpu
