#pragma once

#include <cstdint>

#pragma GCC visibility push(hidden)
namespace serrate {

/// Arrow, Kokkos and nlohmann's JSON make small allocations where an exception ends the process, such as in
/// destructors. While one of these lives, a failing operator new gets memory that was set aside for it, and tries
/// again.
class MemoryReserve {
 public:
  /// Sets that memory aside, unless it still is. Throws FailedAllocation if there is no room for it.
  MemoryReserve();
  ~MemoryReserve();
  MemoryReserve(const MemoryReserve&) = delete;
  MemoryReserve& operator=(const MemoryReserve&) = delete;
};

/// Call this before functions of the C library that allocate a little, such as getcwd() and opendir(): their failure
/// names no size, or passes for a missing file. Throws FailedAllocation unless the heap has room for them.
void require_heap_room();

/// In a library that was loaded at run time, a thread's first exception allocates its thread-local state, and the C
/// library ends the process if that fails. This does it now, from the reserve if it must. Later calls cost little.
void prepare_thread() noexcept;

/// How often this library's `new (std::nothrow) T[n]` has given null, for code that does not look.
std::int64_t null_array_count();

}  // namespace serrate
#pragma GCC visibility pop
