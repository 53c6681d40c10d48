// The linker's --wrap sends a library's own calls of operator new here. The host program's allocator still serves
// them, and its other calls are left alone.
#include "failed_allocation.hpp"

namespace serrate {

void* real_new(std::size_t bytes) __asm__("__real__Znwm");
void* real_array_new(std::size_t bytes) __asm__("__real__Znam");
[[gnu::visibility("hidden")]] void* wrapped_new(std::size_t bytes) __asm__("__wrap__Znwm");
[[gnu::visibility("hidden")]] void* wrapped_array_new(std::size_t bytes) __asm__("__wrap__Znam");

namespace {

void* naming_size(void* (*allocate)(std::size_t), std::size_t bytes) {
  try {
    return allocate(bytes);
  } catch (const std::bad_alloc&) {
    throw FailedAllocation(bytes);
  }
}

}  // namespace

void* wrapped_new(std::size_t bytes) { return naming_size(real_new, bytes); }
void* wrapped_array_new(std::size_t bytes) { return naming_size(real_array_new, bytes); }

}  // namespace serrate
