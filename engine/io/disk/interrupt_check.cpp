#include "io/disk/interrupt_check.hpp"

#include <pthread.h>

#include <stdexcept>

namespace serrate::files {
namespace {

std::atomic<void (*)()> interrupt_check{nullptr};

// Unlike a thread_local, reading a key allocates nothing.
const pthread_key_t kStopFlag = [] {
  pthread_key_t key{};
  pthread_key_create(&key, nullptr);
  return key;
}();

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

bool is_interruptible() { return interrupt_check != nullptr; }

void check_interrupt() {
  if (const auto check = interrupt_check.load(std::memory_order_relaxed)) check();
  const auto* flag = static_cast<const std::atomic<bool>*>(pthread_getspecific(kStopFlag));
  if (flag != nullptr && *flag) throw std::runtime_error("it was interrupted");
}

StopFlag::StopFlag(const std::atomic<bool>& flag) { pthread_setspecific(kStopFlag, &flag); }
StopFlag::~StopFlag() { pthread_setspecific(kStopFlag, nullptr); }

}  // namespace serrate::files
