#include "allocation/reserve.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <new>

#include "allocation/failed_allocation.hpp"
#include "allocation/make_room.hpp"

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

void keep(std::atomic<void*>& block, void* memory) {
  if (void* rivals = block.exchange(memory)) munmap(rivals, kBlockBytes);
}

bool fill(std::atomic<void*>& block) {
  if (block != nullptr) return true;
  void* memory = with_room(map_block);
  if (memory != nullptr) keep(block, memory);
  return memory != nullptr;
}

bool give_back_a_block() {
  for (std::atomic<void*>& block : blocks) {
    if (void* memory = block.exchange(nullptr)) return munmap(memory, kBlockBytes) == 0;
  }
  return false;
}

void handle_failure() {
  if (users > 0) {
    if (give_back_a_block()) return;
    // If the request was too large for them, they are still free, and the unwinding may need them.
    for (std::atomic<void*>& block : blocks) {
      if (void* memory = map_block()) keep(block, memory);
    }
  }
  if (previous_handler == nullptr) throw std::bad_alloc();
  previous_handler.load()();
}

// For the thread-local state of all our libraries, or an open folder.
constexpr std::size_t kHeapRoom = 64 << 10;

bool heap_has_room() {
  void* volatile trial = std::malloc(kHeapRoom);
  const bool has_room = trial != nullptr;
  std::free(trial);
  return has_room;
}

}  // namespace

MemoryReserve::MemoryReserve() {
  [[maybe_unused]] static const std::new_handler before = previous_handler = std::set_new_handler(handle_failure);
  for (std::atomic<void*>& block : blocks) {
    if (!fill(block)) throw FailedAllocation(kBlockBytes);
  }
  ++users;
}

MemoryReserve::~MemoryReserve() { --users; }

void require_heap_room() {
  if (!with_room(heap_has_room)) throw FailedAllocation(kHeapRoom);
}

void prepare_thread() noexcept {
  // Unlike a thread_local, reading a key allocates nothing.
  static const pthread_key_t is_prepared = [] {
    pthread_key_t key{};
    pthread_key_create(&key, nullptr);
    return key;
  }();
  if (pthread_getspecific(is_prepared) != nullptr) return;
  const bool has_room = with_room(heap_has_room);
  if (!has_room) give_back_a_block();
  thread_local volatile int touched = 0;
  touched = touched + std::uncaught_exceptions();
  pthread_setspecific(is_prepared, &is_prepared);
  // For the next thread.
  if (void* memory = has_room && blocks[0] == nullptr ? map_block() : nullptr) keep(blocks[0], memory);
}

}  // namespace serrate
