// Mapped pages that are not in use. Neighbours merge and requests split them, so that pages serve requests of any size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>

namespace serrate::cpu {

/// Sizes are whole pages. It is not thread-safe.
class FreeRanges {
 public:
  explicit FreeRanges(bool wants_huge_pages) : wants_huge_pages_(wants_huge_pages) {}
  FreeRanges(const FreeRanges&) = delete;
  FreeRanges& operator=(const FreeRanges&) = delete;
  ~FreeRanges() { shrink_to(0); }

  /// Maps more if it must. Null if the system has no more.
  void* take(std::size_t size) noexcept;
  void give(void* memory, std::size_t size) noexcept;
  /// Returns pages to the system until no more than `most` bytes are left.
  void shrink_to(std::size_t most) noexcept;
  std::size_t bytes() const { return bytes_; }

 private:
  void grow(std::size_t size) noexcept;
  void insert(std::uintptr_t start, std::size_t size) noexcept;
  void erase(std::uintptr_t start, std::size_t size) noexcept;

  bool wants_huge_pages_;
  std::map<std::uintptr_t, std::size_t> by_start_;
  std::set<std::pair<std::size_t, std::uintptr_t>> by_size_;
  std::size_t bytes_ = 0;
  std::uintptr_t latest_mapping_ = 0;
};

}  // namespace serrate::cpu
