#include "base/idle_pool.hpp"

#include <pthread.h>

#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "base/resources.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Long enough that touching the pages anew costs little beside it. Memory goes back after one or two of these.
constexpr std::chrono::seconds kPeriod{3};
// Less is not worth a thread.
constexpr int64_t kLeastReturned = 32 << 20;
// A pool that keeps this many times what was taken from it is idle. The margin is for the scratch memory of kernels,
// which a plugin takes unseen.
constexpr int64_t kIdleFactor = 8;

}  // namespace

class IdleWatcher {
 public:
  // Never destroyed, since its thread may outlive any static object.
  static IdleWatcher& instance() {
    static auto& watcher = *new IdleWatcher;
    return watcher;
  }

  void add(IdlePool* pool) {
    // For each pool, so that it runs before the static objects of that pool's plugin are destroyed.
    std::atexit([] {
      const std::scoped_lock lock(instance().mutex_);
      instance().has_exited_ = true;
    });
    const std::scoped_lock lock(mutex_);
    pools_.push_back(pool);
  }

  void remove(IdlePool* pool) {
    const std::scoped_lock lock(mutex_);
    std::erase(pools_, pool);
  }

  void wake() noexcept {
    if (is_awake_ || is_awake_.exchange(true)) return;
    try {
      if (resources::affordable_threads() > 0) std::thread([this] { watch(); }).detach();
    } catch (const std::exception&) {
      // Without a thread, pools are emptied only when memory runs out.
    }
  }

 private:
  IdleWatcher() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().start_anew_in_child(); });
  }

  void start_anew_in_child() {
    for (IdlePool* pool : pools_) pool->is_own_ = false;
    is_awake_ = false;
    mutex_.unlock();
  }

  // Returns whether the pool still keeps much.
  static bool end_period(IdlePool& pool) {
    const int64_t kept = pool.is_own_ ? pool.kept_() : 0, in_use = pool.in_use_;
    const int64_t taken = pool.most_lately_.exchange(in_use) - in_use;
    if (kept < kLeastReturned) return false;
    if (taken <= kept / kIdleFactor) pool.empty_();
    return true;
  }

  void watch() {
    pthread_setname_np(pthread_self(), "serrate-idle");
    for (bool goes_on = true; goes_on;) {
      std::this_thread::sleep_for(kPeriod);
      const std::scoped_lock lock(mutex_);
      if (has_exited_) return;
      // Cleared before the pools are looked at, so that memory that is given meanwhile starts another thread.
      is_awake_ = false;
      bool keeps_much = false;
      for (IdlePool* pool : pools_) keeps_much |= end_period(*pool);
      goes_on = keeps_much && !is_awake_.exchange(true);
    }
  }

  // Held while the pools are looked at, so that neither a fork nor the exit comes in the middle.
  std::mutex mutex_;
  std::vector<IdlePool*> pools_;
  bool has_exited_ = false;
  std::atomic<bool> is_awake_{false};
};

namespace {

// Made at load, so that a fork takes its lock after it has waited for all other work.
[[maybe_unused]] const IdleWatcher& first_watcher = IdleWatcher::instance();

}  // namespace

IdlePool::IdlePool(std::function<int64_t()> kept, std::function<void()> empty)
    : kept_(std::move(kept)), empty_(std::move(empty)) {
  IdleWatcher::instance().add(this);
}

IdlePool::~IdlePool() { IdleWatcher::instance().remove(this); }

void IdlePool::note_taken(int64_t bytes) noexcept {
  if (!is_own_) is_own_ = true;
  raise_to(most_lately_, in_use_ += bytes);
  // The kernel that fills a large buffer may leave as much scratch memory in the pool.
  if (bytes >= kLeastReturned) IdleWatcher::instance().wake();
}

void IdlePool::note_given(int64_t bytes) noexcept {
  if (most_lately_ - (in_use_ -= bytes) >= kLeastReturned) IdleWatcher::instance().wake();
}

}  // namespace serrate
