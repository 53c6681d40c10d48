#pragma once

#include <array>
#include <cstdio>
#include <new>

namespace serrate {

/// A std::bad_alloc that names the size asked for. Making one allocates nothing.
class FailedAllocation final : public std::bad_alloc {
 public:
  explicit FailedAllocation(std::size_t bytes) {
    std::snprintf(message_.data(), message_.size(), "out of host memory, asking for %zu bytes", bytes);
  }

  const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 64> message_{};
};

}  // namespace serrate
