// The program's own operator new, whose failure names the size that was asked for, in other libraries too.
#include <cstdlib>

#include "allocation/failed_allocation.hpp"

// Sanitizers bring their own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void* operator new(std::size_t bytes) {
  while (true) {
    if (void* memory = std::malloc(bytes == 0 ? 1 : bytes)) return memory;
    try {
      const std::new_handler make_room = std::get_new_handler();
      make_room != nullptr ? make_room() : throw std::bad_alloc();
    } catch (const std::bad_alloc&) {
      throw serrate::FailedAllocation(bytes);
    }
  }
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
#endif
