// The linker's --wrap sends a library's own calls of operator new here. The host program's allocator still serves
// them, and its other calls are left alone.
#include <atomic>

#include "allocation/failed_allocation.hpp"
#include "allocation/make_room.hpp"
#include "allocation/reserve.hpp"

namespace serrate {

void* real_new(std::size_t bytes) __asm__("__real__Znwm");
void* real_array_new(std::size_t bytes) __asm__("__real__Znam");
void* real_quiet_new(std::size_t bytes, const std::nothrow_t& tag) __asm__("__real__ZnamRKSt9nothrow_t");
[[gnu::visibility("hidden")]] void* wrapped_new(std::size_t bytes) __asm__("__wrap__Znwm");
[[gnu::visibility("hidden")]] void* wrapped_array_new(std::size_t bytes) __asm__("__wrap__Znam");
[[gnu::visibility("hidden")]] void* wrapped_quiet_new(std::size_t bytes,
                                                      const std::nothrow_t& tag) __asm__("__wrap__ZnamRKSt9nothrow_t");

namespace {

std::atomic<std::int64_t> null_arrays = 0;

void* naming_size(void* (*allocate)(std::size_t), std::size_t bytes) {
  try {
    return allocate(bytes);
  } catch (const std::bad_alloc&) {
    make_room();
  }
  try {
    return allocate(bytes);
  } catch (const std::bad_alloc&) {
    throw FailedAllocation(bytes);
  }
}

}  // namespace

void* wrapped_new(std::size_t bytes) { return naming_size(real_new, bytes); }
void* wrapped_array_new(std::size_t bytes) { return naming_size(real_array_new, bytes); }

void* wrapped_quiet_new(std::size_t bytes, const std::nothrow_t& tag) {
  void* memory = with_room([&] { return real_quiet_new(bytes, tag); });
  if (memory == nullptr) ++null_arrays;
  return memory;
}

std::int64_t null_array_count() { return null_arrays; }

}  // namespace serrate
