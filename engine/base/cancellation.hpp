// The engine's side of serrate/cancellation.hpp.
#pragma once

#include <atomic>
#include <serrate/cancellation.hpp>

namespace serrate {

/// This thread's token, or null.
const CancellationToken* current_token();

/// Throws if this thread's token is cancelled. Cheap enough to call for each item of a loop on the host.
void check_cancelled();

/// Work that cannot look at the token itself, such as a backend's kernels.
class Stoppable {
 public:
  /// Must be async-signal-safe. A call can come late, when the work is over, so the object must outlive the token.
  virtual void stop() noexcept = 0;

 protected:
  ~Stoppable() = default;
};

/// While it lives, cancelling this thread's token also stops that work.
class StopOnCancel {
 public:
  explicit StopOnCancel(Stoppable& work);
  ~StopOnCancel();
  StopOnCancel(const StopOnCancel&) = delete;
  StopOnCancel& operator=(const StopOnCancel&) = delete;

 private:
  std::atomic<Stoppable*>* slot_ = nullptr;
};

}  // namespace serrate
