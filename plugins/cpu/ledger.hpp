// Running totals across tasks, so that a scan or a compaction reads its input once.
#pragma once

#include <thread>

#include "context.hpp"

namespace serrate::cpu {

/// Each task posts its own total, and each worker adds up those before its task. Tasks are claimed in order, so one
/// that is waited for is always running; it must not throw before it has posted.
class Ledger {
 public:
  Ledger(Context& context, int64_t length, int64_t grain)
      : grain_(grain), count_(divide_up(length, grain)), entries_(context.pool, count_) {
    std::uninitialized_value_construct_n(entries_.data(), count_);
  }

  void post(Range task, uint64_t total) {
    Entry& entry = entries_[task.begin / grain_];
    entry.total = total;
    entry.is_posted.store(true, std::memory_order_release);
  }

  /// One worker's view. It is asked about tasks in order.
  class Reader {
   public:
    explicit Reader(const Ledger& ledger) : ledger_(ledger) {}

    /// The total of the tasks before this one, if all of them have posted.
    std::optional<uint64_t> peek(Range task) {
      return reaches(task.begin / ledger_.grain_) ? std::optional(total_) : std::nullopt;
    }
    uint64_t wait(Range task) { return wait_for(task.begin / ledger_.grain_); }
    uint64_t wait_for_all() { return wait_for(ledger_.count_); }

   private:
    bool reaches(int64_t task) {
      for (; added_ < task; ++added_) {
        const Entry& entry = ledger_.entries_[added_];
        if (!entry.is_posted.load(std::memory_order_acquire)) return false;
        total_ += entry.total;
      }
      return true;
    }

    uint64_t wait_for(int64_t task) {
      // The wait is usually far shorter than a system call, unless there are more threads than processors.
      constexpr int kSpins = 4096;
      for (int spins = 0; !reaches(task); ++spins) {
        if (spins >= kSpins) std::this_thread::yield();
      }
      return total_;
    }

    const Ledger& ledger_;
    int64_t added_ = 0;
    uint64_t total_ = 0;
  };

 private:
  struct Entry {
    std::atomic<bool> is_posted;
    uint64_t total;
  };

  int64_t grain_, count_;
  Scratch<Entry> entries_;
};

}  // namespace serrate::cpu
