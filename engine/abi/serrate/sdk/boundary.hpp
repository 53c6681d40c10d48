// Host-side helpers for the edge of a plugin: exceptions become statuses, and the floating-point mode is the ABI's.
#pragma once

#include <serrate/plugin.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <new>
#include <serrate/sdk/opcodes.hpp>
#include <stdexcept>
#include <string>
#include <typeinfo>

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

/// While it lives, this thread rounds to nearest, keeps subnormals and does not trap.
class DefaultFloatMode {
 public:
#if defined(__x86_64__)
  DefaultFloatMode() : saved_(_mm_getcsr()) {
    if (differs()) _mm_setcsr(kDefault);
  }
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(saved_);
  }
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }
#endif
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr unsigned kDefault = 0x1f80;
  static constexpr unsigned kStickyFlags = 0x3f;
  bool differs() const { return (saved_ & ~kStickyFlags) != kDefault; }
  unsigned saved_;
#else
  std::fenv_t saved_;
#endif
};

/// Throw this inside guarded() to choose the status.
struct Failure : std::runtime_error {
  Failure(serrate_status code, const std::string& message) : std::runtime_error(message), status(code) {}
  serrate_status status;
};

/// Runs the body of a fallible call in the default floating-point mode, and turns what it throws into a status.
template <class Body>
serrate_status guarded(serrate_error* error, const Body& body) noexcept {
  const auto report = [error](serrate_status status, const char* message) {
    std::snprintf(error->message, sizeof error->message, "%s", message);
    return status;
  };
  try {
    const DefaultFloatMode mode;
    body();
    return SERRATE_OK;
  } catch (const Failure& failure) {
    return report(failure.status, failure.what());
  } catch (const std::bad_alloc& failure) {
    const bool says_more = typeid(failure) != typeid(std::bad_alloc);
    return report(SERRATE_OUT_OF_MEMORY, says_more ? failure.what() : "out of host memory");
  } catch (const std::exception& exception) {
    return report(SERRATE_FAILED, exception.what());
  } catch (...) {
    return report(SERRATE_FAILED, "unknown exception");
  }
}

/// The table's has_op, for a plugin that runs every opcode of this SDK.
inline std::int32_t has_op(std::int32_t op) { return op_info(op).is_known() ? 1 : 0; }

/// Takes any kernel's arguments, and throws if they hold a program with an opcode that this SDK does not know.
template <class Args>
void check_opcodes([[maybe_unused]] const Args& args) {
  if constexpr (requires { args.program; }) {
    for (int k = 0; k < args.program->instruction_count; ++k) {
      const int op = args.program->instructions[k].op;
      if (has_op(op) != 0) continue;
      throw Failure(SERRATE_FAILED,
                    "instruction " + std::to_string(k) + " has the unknown opcode " + std::to_string(op));
    }
  }
}

/// The state behind set_cancelled.
class Cancellation {
 public:
  void set(bool cancelled) { cancelled_.store(cancelled, std::memory_order_relaxed); }
  void check() const {
    if (cancelled_.load(std::memory_order_relaxed)) throw Failure(SERRATE_CANCELLED, "cancelled");
  }

 private:
  std::atomic<bool> cancelled_{false};
};

/// The state behind memory_stats.
class MemoryMeter {
 public:
  void add(std::size_t bytes) {
    const std::int64_t now = in_use_ += static_cast<std::int64_t>(bytes);
    std::int64_t peak = peak_;
    while (peak < now && !peak_.compare_exchange_weak(peak, now)) {
    }
  }
  void remove(std::size_t bytes) { in_use_ -= static_cast<std::int64_t>(bytes); }
  void reset_peak() { peak_ = in_use_.load(); }
  void report(serrate_memory_stats& stats, std::int64_t pooled) const {
    stats.bytes_in_use = in_use_;
    stats.peak_bytes = peak_;
    stats.bytes_pooled = pooled;
  }

 private:
  std::atomic<std::int64_t> in_use_{0};
  std::atomic<std::int64_t> peak_{0};
};

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
