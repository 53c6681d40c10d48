// The device's memory. Put your device's calls into allocate, release, copy and wait first, and then move the kernels.
//
// Until then, this imitates a device: its memory is the host's, under addresses that crash when the host uses them.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

namespace device {

/// Turns the imitation's address into the host's, or back. No process can map an address with this bit, and
/// arithmetic within a block keeps it.
template <class T>
T* flip(T* address) {
  return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(address) ^ std::uintptr_t{1} << 54);
}

/// Throws std::bad_alloc if there is no room.
inline void* allocate(std::size_t bytes) {
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return flip(memory);
}

/// Work that was started earlier may still be using the memory.
inline void release(void* memory) { std::free(flip(memory)); }

/// Takes its turn after all earlier work. Host memory may be used again on return.
inline void copy(void* to, const void* from, std::size_t bytes, serrate_copy_kind kind) {
  if (bytes == 0) return;
  std::memcpy(kind == SERRATE_COPY_TO_HOST ? to : flip(to), kind == SERRATE_COPY_FROM_HOST ? from : flip(from), bytes);
}

/// Returns when all earlier work is done.
inline void wait() {}

}  // namespace device
