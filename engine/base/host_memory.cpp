#include "base/host_memory.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <serrate/error.hpp>

#include "base/idle_pool.hpp"
#include "base/resources.hpp"

namespace serrate {
namespace {

// The C library reuses smaller blocks well by itself.
constexpr std::size_t kLeastPooled = 1 << 20;
// The pool holds at most this share of the memory.
constexpr std::size_t kShareOfMemory = 8;

std::mutex pool_mutex;

// Installed at load, so that a fork takes the lock only after it has waited for the threads that may want it.
[[maybe_unused]] const int fork_hooks =
    pthread_atfork([] { pool_mutex.lock(); }, [] { pool_mutex.unlock(); }, [] { pool_mutex.unlock(); });

class Pool {
 public:
  static Pool& instance() {
    static auto& pool = *new Pool;
    return pool;
  }

  /// At least `size` bytes, and then sets that to how many. Null if the system refuses. A free block is resized rather
  /// than left beside a new one, so the pool never has more blocks than were once in use together.
  void* take(std::size_t& size) {
    const auto [held, block] = nearest(size);
    if (block != nullptr && held >= size && held / 2 <= size) return size = held, block;
    void* const fresh = block != nullptr
                            ? ::mremap(block, held, size, MREMAP_MAYMOVE)
                            : ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED && block != nullptr) ::munmap(block, held);
    if (fresh == MAP_FAILED) return nullptr;
    ::madvise(fresh, size, MADV_HUGEPAGE);
    return fresh;
  }

  void give(void* block, std::size_t size) noexcept {
    try {
      const std::scoped_lock lock(pool_mutex);
      if (bytes_ + size <= limit_) {
        blocks_.emplace(size, block);
        bytes_ += size;
        return;
      }
    } catch (const std::bad_alloc&) {
      // The block goes to the system instead.
    }
    ::munmap(block, size);
  }

  void empty() { empty(std::unique_lock(pool_mutex)); }

  IdlePool& idle() { return idle_; }

 private:
  void empty(const std::unique_lock<std::mutex>& lock) {
    if (!lock.owns_lock()) return;
    for (const auto& [size, block] : blocks_) ::munmap(block, size);
    blocks_.clear();
    bytes_ = 0;
  }

  std::pair<std::size_t, void*> nearest(std::size_t size) {
    const std::scoped_lock lock(pool_mutex);
    if (blocks_.empty()) return {};
    auto found = blocks_.lower_bound(size);
    if (found == blocks_.end() || (found != blocks_.begin() && found->first / 2 > size)) --found;
    const std::pair<std::size_t, void*> taken = *found;
    blocks_.erase(found);
    bytes_ -= taken.first;
    return taken;
  }

  std::multimap<std::size_t, void*> blocks_;
  std::atomic<std::size_t> bytes_ = 0;
  std::size_t limit_ = resources::usable_memory() / kShareOfMemory;
  // It does not wait for the lock, which a fork may hold while it waits for the watcher.
  IdlePool idle_{[this] { return static_cast<std::int64_t>(bytes_); },
                 [this] { empty(std::unique_lock(pool_mutex, std::try_to_lock)); }};
};

std::shared_ptr<void> try_allocating(std::size_t bytes) {
  if (bytes < kLeastPooled) return {std::malloc(bytes + 1), [](void* block) { std::free(block); }};
  // Some room, so that the same column of the next row group fits too.
  constexpr std::size_t kStep = kLeastPooled / 4;
  std::size_t size = (bytes / kStep + 1) * kStep;
  void* const block = Pool::instance().take(size);
  if (block == nullptr) return nullptr;
  Pool::instance().idle().note_taken(static_cast<std::int64_t>(size));
  return {block, [size](void* freed) {
            Pool::instance().give(freed, size);
            Pool::instance().idle().note_given(static_cast<std::int64_t>(size));
          }};
}

}  // namespace

std::shared_ptr<std::uint8_t> allocate_host(std::int64_t bytes) {
  std::shared_ptr<void> block = try_allocating(bytes);
  if (!block) {
    empty_host_pool();
    block = try_allocating(bytes);
  }
  if (!block) throw Error(ErrorKind::memory, "out of memory: the host has no " + std::to_string(bytes) + " bytes more");
  return std::static_pointer_cast<std::uint8_t>(block);
}

void empty_host_pool() { Pool::instance().empty(); }

}  // namespace serrate
