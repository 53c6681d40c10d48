#include "reserve.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <new>

#include "failed_allocation.hpp"
#include "make_room.hpp"

namespace serrate {
namespace {

// The C library's heap grows by a megabyte when it cannot grow in place. The blocks go one at a time, so that another
// thread cannot take them all. They are never touched, so they take no physical memory.
constexpr std::size_t kBlockBytes = (1 << 20) + (256 << 10);
std::array<std::atomic<void*>, 4> blocks{};

std::atomic<int> users = 0;
std::atomic<std::new_handler> previous_handler = nullptr;

void* map_block() {
  void* memory = mmap(nullptr, kBlockBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void give_back_a_block() {
  for (std::atomic<void*>& block : blocks) {
    if (void* memory = users > 0 ? block.exchange(nullptr) : nullptr) {
      munmap(memory, kBlockBytes);
      return;
    }
  }
  if (previous_handler == nullptr) throw std::bad_alloc();
  previous_handler.load()();
}

}  // namespace

MemoryReserve::MemoryReserve() {
  [[maybe_unused]] static const std::new_handler before = previous_handler = std::set_new_handler(give_back_a_block);
  for (std::atomic<void*>& block : blocks) {
    if (block != nullptr) continue;
    void* memory = with_room(map_block);
    if (memory == nullptr) throw FailedAllocation(kBlockBytes);
    if (void* rivals = block.exchange(memory)) munmap(rivals, kBlockBytes);
  }
  ++users;
}

MemoryReserve::~MemoryReserve() { --users; }

}  // namespace serrate
