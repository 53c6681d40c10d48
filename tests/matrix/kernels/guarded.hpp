// Host memory that lies against a guard page, so that even a read of one byte too many is noticed.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace serrate::matrix {

enum class Side { end, start };

struct Mapping;

/// Touching the guard does not end the process: a signal handler notes the address and opens the page.
class GuardedBytes {
 public:
  /// The bytes hold anything, and their `side` is the one at the guard.
  GuardedBytes(std::int64_t size, Side side);
  ~GuardedBytes();
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;

  std::span<std::uint8_t> bytes() const { return bytes_; }
  /// Where the guard was first touched, counted from the first of the bytes.
  std::optional<std::int64_t> trespass() const;

 private:
  Mapping& mapping_;
  std::span<std::uint8_t> bytes_;
};

/// Guarded and freed memory is kept for reuse, since fresh pages cost more than most kernels. This gives it back.
void trim_host_memory();

}  // namespace serrate::matrix
