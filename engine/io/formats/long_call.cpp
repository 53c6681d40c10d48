#include "io/formats/long_call.hpp"

#include <pthread.h>

#include <cstdlib>

#include "base/abandonable.hpp"
#include "io/disk/interrupt_check.hpp"
#include "io/formats/failures.hpp"

namespace serrate::files {
namespace {

/// The slowest codec takes a quarter of a second for this much.
constexpr std::int64_t kQuickBytes = 64 << 20;

std::atomic<int> under_way = 0;

}  // namespace

LongCall::LongCall() {
  // A fork leaves the threads behind.
  [[maybe_unused]] static const int hooked = pthread_atfork(nullptr, nullptr, [] { under_way = 0; });
  ++under_way;
}

LongCall::~LongCall() { --under_way; }

bool LongCall::is_needed_for(std::int64_t bytes) { return bytes > kQuickBytes && is_interruptible(); }

void LongCall::run(const std::shared_ptr<LongCall>& call) {
  const auto check = [&call] {
    try {
      check_interrupt();
    } catch (...) {
      call->is_abandoned_ = true;
      // Each time, so that it runs before the destructors of all that is loaded by now.
      std::atexit(wait_for_long_calls);
      throw;
    }
  };
  const auto work = [call] {
    const StopFlag flag(call->is_abandoned_);
    calling_arrow([&] { call->work(); });
  };
  run_abandonably(work, check);
}

void wait_for_long_calls() {
  while (under_way > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace serrate::files
