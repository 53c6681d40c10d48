// Empties pools of memory that the process has stopped using.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace serrate {

/// Watches the use of one pool, and has it emptied if most of what it keeps has not been needed for a few seconds. One
/// sleeping thread does that for all pools, and exists only while one may keep much. Any thread may call the methods.
class IdlePool {
 public:
  /// `kept` gives the bytes that the pool keeps for reuse. Both functions run on that thread, but never during a fork,
  /// nor once the exit has reached the static objects that were made before this one.
  IdlePool(std::function<std::int64_t()> kept, std::function<void()> empty);
  ~IdlePool();
  IdlePool(const IdlePool&) = delete;
  IdlePool& operator=(const IdlePool&) = delete;

  void note_taken(std::int64_t bytes) noexcept;
  void note_given(std::int64_t bytes) noexcept;

 private:
  friend class IdleWatcher;

  std::function<std::int64_t()> kept_;
  std::function<void()> empty_;
  std::atomic<std::int64_t> in_use_{0};
  /// The most in use in the current period.
  std::atomic<std::int64_t> most_lately_{0};
  /// Whether this process has used the pool. A forked child leaves its parent's GPU alone.
  std::atomic<bool> is_own_{false};
};

/// Sets `most` to `value` if that is more.
inline void raise_to(std::atomic<std::int64_t>& most, std::int64_t value) noexcept {
  for (std::int64_t seen = most; seen < value && !most.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace serrate
