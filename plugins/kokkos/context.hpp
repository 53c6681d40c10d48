// The default spaces, their memory, and how kernels launch on them.
#pragma once

#include <Kokkos_Core.hpp>
#include <map>
#include <mutex>
#include <serrate/sdk/boundary.hpp>

#include "program.hpp"

namespace serrate::kokkos {

using Execution = Kokkos::DefaultExecutionSpace;
using Memory = Execution::memory_space;
using Policy = Kokkos::RangePolicy<Execution, Kokkos::IndexType<int64_t>>;

inline constexpr bool kOnHost = std::is_same_v<Memory, Kokkos::HostSpace>;

/// Locks Kokkos for this thread, first initialising it unless the host program has. Some versions share scratch memory
/// among launches without a lock of their own. Throws once Kokkos is finalised.
std::unique_lock<std::mutex> acquire_kokkos();

/// Copies between any two of host memory and the default memory space, and waits for that.
void copy_bytes(void* to, const void* from, std::size_t bytes, serrate_copy_kind kind);

class Context {
 public:
  ~Context() { trim(); }

  void* allocate(std::size_t bytes);
  /// Every call waits for its launches before it returns, and later launches are ordered after earlier ones, so the
  /// memory can be reused at once.
  void release(void* memory, std::size_t bytes) noexcept;
  void trim() noexcept;
  void report(serrate_memory_stats& stats);

  sdk::Cancellation cancellation;

 private:
  void empty_pool() noexcept;

  sdk::MemoryMeter meter_;
  std::mutex mutex_;
  std::multimap<std::size_t, void*> pool_;
  /// One for each block in use, so that releasing it allocates nothing.
  std::multimap<std::size_t, void*> spare_nodes_;
  std::size_t pooled_bytes_ = 0;
};

/// Uninitialised items in the default memory space.
template <class T>
class Temporary {
 public:
  Temporary(Context& context, int64_t count)
      : context_(context),
        bytes_(count * sizeof(T)),
        data_(count == 0 ? nullptr : static_cast<T*>(context.allocate(bytes_))) {}
  ~Temporary() {
    if (data_ != nullptr) context_.release(data_, bytes_);
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  T* data() const { return data_; }

 private:
  Context& context_;
  std::size_t bytes_;
  T* data_;
};

KOKKOS_INLINE_FUNCTION int64_t divide_up(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }
KOKKOS_INLINE_FUNCTION int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/// Items in one work item. A host thread takes a run, to spread the cost of starting; on a device, neighbouring threads
/// take neighbouring items, so that their accesses coalesce.
inline constexpr int64_t kItemsPerSpan = kOnHost ? 16 * kHostBatch : 1;
/// The same for lists, and for pieces of long ones.
inline constexpr int64_t kListsPerSpan = kOnHost ? 1024 : 1;
inline constexpr int64_t kPiecesPerSpan = kOnHost ? 16 : 1;

template <class Body>
struct SpanKernel {
  struct NoMode {};
  int64_t count, span;
  Body body;

  KOKKOS_INLINE_FUNCTION void operator()(int64_t number) const {
    // A host's worker threads keep the mode of whichever thread started them.
    [[maybe_unused]] const std::conditional_t<kOnHost, sdk::DefaultFloatMode, NoMode> mode{};
    body(number * span, lesser(count, (number + 1) * span));
  }
};

template <class Body>
struct EachInSpan {
  Body body;

  KOKKOS_INLINE_FUNCTION void operator()(int64_t begin, int64_t end) const {
    const Body local = body;
    for (int64_t i = begin; i < end; ++i) local(i);
  }
};

/// Calls body(begin, end) in parallel for spans that cover [0, count). Throws if the context is cancelled.
template <class Body>
void for_spans(Context& context, const char* label, int64_t count, int64_t span, const Body& body) {
  context.cancellation.check();
  // A host takes a long kernel in several launches, so that it can be cancelled between them.
  constexpr int64_t kSpansPerThread = 1024;
  const int64_t spans = divide_up(count, span);
  const int64_t most = kOnHost && spans > kSpansPerThread ? kSpansPerThread * Execution().concurrency() : spans;
  for (int64_t first = 0; first < spans; first += most) {
    if (first > 0) context.cancellation.check();
    Kokkos::parallel_for(label, Policy(first, std::min(first + most, spans)), SpanKernel<Body>{count, span, body});
  }
}

/// The same with body(i) for each i.
template <class Body>
void for_each(Context& context, const char* label, int64_t count, int64_t span, const Body& body) {
  for_spans(context, label, count, span, EachInSpan<Body>{body});
}

template <class T>
T read_value(const T* address) {
  T value;
  copy_bytes(&value, address, sizeof value, SERRATE_COPY_TO_HOST);
  return value;
}

}  // namespace serrate::kokkos
