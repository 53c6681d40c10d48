#include "base/cancellation.hpp"

#include <array>
#include <serrate/error.hpp>
#include <utility>

namespace serrate {

// Atomics alone, since cancel() may interrupt any other use of them.
struct CancellationToken::State {
  /// Of the threads that share a token. The kernels of any more stop only with these, or at their end.
  static constexpr std::size_t kMostThreads = 64;

  std::atomic<bool> is_cancelled = false;
  std::array<std::atomic<Stoppable*>, kMostThreads> running{};
};

namespace {

thread_local const CancellationToken* scoped_token = nullptr;
// Spares check_cancelled() the look-up of a thread_local, which in a shared library is a call.
std::atomic<bool> any_was_cancelled = false;

}  // namespace

CancellationToken::CancellationToken() : state_(std::make_shared<State>()) {}

void CancellationToken::cancel() const noexcept {
  any_was_cancelled = true;
  state_->is_cancelled = true;
  for (const std::atomic<Stoppable*>& slot : state_->running) {
    if (Stoppable* work = slot) work->stop();
  }
}

bool CancellationToken::is_cancelled() const noexcept { return state_->is_cancelled; }

CancellationScope::CancellationScope(CancellationToken token)
    : token_(std::move(token)), previous_(std::exchange(scoped_token, &token_)) {}

CancellationScope::~CancellationScope() { scoped_token = previous_; }

const CancellationToken* current_token() { return scoped_token; }

void check_cancelled() {
  if (any_was_cancelled && scoped_token != nullptr && scoped_token->is_cancelled()) {
    throw Error(ErrorKind::cancelled, "cancelled");
  }
}

StopOnCancel::StopOnCancel(Stoppable& work) {
  if (scoped_token == nullptr) return;
  for (std::atomic<Stoppable*>& slot : scoped_token->state().running) {
    if (Stoppable* none = nullptr; slot.compare_exchange_strong(none, &work)) {
      slot_ = &slot;
      return;
    }
  }
}

StopOnCancel::~StopOnCancel() {
  if (slot_ != nullptr) slot_->store(nullptr, std::memory_order_release);
}

}  // namespace serrate
