#include "base/tasks.hpp"

#include <pthread.h>

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/cancellation.hpp"
#include "base/resources.hpp"

namespace serrate {
namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr int kNoLimit = INT_MAX;
// How often a waiting thread looks at its token.
constexpr std::chrono::milliseconds kPollPeriod{50};

thread_local int scoped_count = 0;

class Pool;

}  // namespace

// The pool's mutex guards all that changes here.
struct Tasks::State {
  bool has_unbegun() const { return begun < count; }
  bool is_over() const { return ended == count; }

  std::function<void(int)> work;
  std::optional<CancellationToken> token;
  /// How many calls may run at once, among all Tasks with this limit.
  int limit = 0;
  /// The pool in whose queue it stands, if any.
  const Pool* pool = nullptr;
  int count = 0;
  int begun = 0;
  int ended = 0;
  std::exception_ptr failure;
  int failed_index = INT_MAX;
  std::condition_variable all_ended;
};

namespace {

// Starts threads as they are needed, keeps them, and does without those that the system refuses.
class Pool {
 public:
  Lock lock() { return Lock(mutex_); }

  void submit(Tasks::State& tasks, bool is_ahead) {
    Lane& lane = lanes_[tasks.limit];
    (is_ahead ? lane.ahead : lane.needed).push_back(&tasks);
    tasks.pool = this;
    lane.unbegun += tasks.count;
    while (is_short_of_threads() && add_thread()) {
    }
    if (threads_ == 0) {
      // Only finish() will make these calls, so wait_until_idle() must not wait for them.
      (is_ahead ? lane.ahead : lane.needed).pop_back();
      lane.unbegun -= tasks.count;
      tasks.pool = nullptr;
    }
    for (int woken = std::min({tasks.count, tasks.limit, free_threads_}); woken > 0; --woken) has_work_.notify_one();
  }

  /// Whether a call is left that the waiting thread should make, since no other may come for it.
  bool needs_help(const Tasks::State& tasks) const {
    if (!tasks.has_unbegun()) return false;
    return tasks.pool != this || (is_short_of_threads() && lanes_.at(tasks.limit).running < tasks.limit);
  }

  /// Makes the next call, without the lock.
  void run_next(Tasks::State& tasks, Lock& lock) {
    Lane* const lane = tasks.pool == this ? &lanes_.at(tasks.limit) : nullptr;
    const int index = tasks.begun++;
    if (lane != nullptr) --lane->unbegun, ++lane->running;
    if (!tasks.has_unbegun()) drop_unbegun(tasks);
    lock.unlock();
    std::exception_ptr failure = attempt(tasks, index);
    lock.lock();
    if (failure && index < tasks.failed_index) {
      tasks.failed_index = index;
      tasks.failure = std::move(failure);
      drop_unbegun(tasks);
    }
    if (++tasks.ended == tasks.count) tasks.all_ended.notify_all();
    if (lane != nullptr && --lane->running + lane->unbegun == 0) lane_is_idle_.notify_all();
  }

  void help(Tasks::State& tasks, Lock& lock) {
    run_next(tasks, lock);
    // That call may have kept a thread of the pool from starting another.
    if (tasks.pool == this) has_work_.notify_one();
  }

  void drop_unbegun(Tasks::State& tasks) {
    const int dropped = std::exchange(tasks.count, tasks.begun) - tasks.begun;
    if (tasks.pool != this) return;
    Lane& lane = lanes_.at(tasks.limit);
    lane.unbegun -= dropped;
    for (auto* queue : {&lane.needed, &lane.ahead}) {
      if (const auto found = std::ranges::find(*queue, &tasks); found != queue->end()) {
        queue->erase(found);
        break;
      }
    }
    if (lane.running + lane.unbegun == 0) lane_is_idle_.notify_all();
  }

  void wait_until_idle(Lock& lock) {
    const auto is_idle = [](const auto& entry) {
      return entry.first == kNoLimit || entry.second.running + entry.second.unbegun == 0;
    };
    lane_is_idle_.wait(lock, [&] { return std::ranges::all_of(lanes_, is_idle); });
  }

 private:
  /// All Tasks with one limit.
  struct Lane {
    std::deque<Tasks::State*> needed, ahead;
    int unbegun = 0;
    int running = 0;
  };

  static std::exception_ptr attempt(const Tasks::State& tasks, int index) {
    try {
      std::optional<CancellationScope> scope;
      if (tasks.token) scope.emplace(*tasks.token);
      check_cancelled();
      tasks.work(index);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  bool is_short_of_threads() const {
    int ready = 0;
    for (const auto& [limit, lane] : lanes_) ready += std::min(lane.unbegun, limit - lane.running);
    return ready > free_threads_;
  }

  bool add_thread() {
    if (resources::affordable_threads() <= threads_) return false;
    try {
      std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      return false;
    }
    ++threads_, ++free_threads_;
    return true;
  }

  Tasks::State* next_ready() const {
    for (const auto& [limit, lane] : lanes_) {
      if (lane.unbegun > 0 && lane.running < limit) return (lane.needed.empty() ? lane.ahead : lane.needed).front();
    }
    return nullptr;
  }

  [[noreturn]] void serve() {
    for (Lock held = lock();;) {
      has_work_.wait(held, [this] { return next_ready() != nullptr; });
      --free_threads_;
      run_next(*next_ready(), held);
      ++free_threads_;
    }
  }

  std::mutex mutex_;
  std::condition_variable has_work_, lane_is_idle_;
  std::map<int, Lane> lanes_;
  int threads_ = 0;
  int free_threads_ = 0;
};

// Never destroyed, since its threads never end. A fork leaves them behind, perhaps with the mutex held.
Pool& pool() {
  static Pool* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool; });
    return new Pool;
  }();
  return *instance;
}

}  // namespace

ThreadCount::ThreadCount(int count) : previous_(std::exchange(scoped_count, count)) {}
ThreadCount::~ThreadCount() { scoped_count = previous_; }

int ThreadCount::current() {
  static const int by_default = resources::default_threads();
  return scoped_count > 0 ? scoped_count : by_default;
}

Tasks::Tasks(int count, std::function<void(int)> work, TaskKind kind) : state_(std::make_unique<State>()) {
  state_->work = std::move(work);
  if (const CancellationToken* token = current_token()) state_->token = *token;
  state_->limit = kind == TaskKind::nesting ? kNoLimit : ThreadCount::current();
  state_->count = count;
  // A lone call that is needed now is not worth waking a thread for.
  if (count == 0 || state_->limit == 1 || (count == 1 && kind == TaskKind::needed)) return;
  const Lock lock = pool().lock();
  pool().submit(*state_, kind == TaskKind::ahead);
}

Tasks::~Tasks() {
  Lock lock = pool().lock();
  if (state_->has_unbegun()) pool().drop_unbegun(*state_);
  state_->all_ended.wait(lock, [this] { return state_->is_over(); });
}

bool Tasks::wait_for(std::chrono::milliseconds time) {
  check_cancelled();
  Lock lock = pool().lock();
  return state_->all_ended.wait_for(lock, time, [this] { return state_->is_over() || pool().needs_help(*state_); });
}

void Tasks::finish() {
  while (true) {
    if (!wait_for(kPollPeriod)) continue;
    Lock lock = pool().lock();
    while (pool().needs_help(*state_)) pool().help(*state_, lock);
    if (state_->is_over()) break;
  }
  if (state_->failure) std::rethrow_exception(state_->failure);
}

void for_each_in_parallel(int count, const std::function<void(int)>& work) {
  Tasks(count, work, TaskKind::needed).finish();
}

void wait_for_tasks() {
  Lock lock = pool().lock();
  pool().wait_until_idle(lock);
}

}  // namespace serrate
