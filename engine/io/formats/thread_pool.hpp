#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace serrate::files {

/// Starts threads as they are needed, and does without those that the system refuses. Arrow's pool would count such a
/// thread as running, and wait for it for ever.
class ThreadPool {
 public:
  explicit ThreadPool(int most_threads) : most_threads_(most_threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Drops the jobs that have not begun.
  ~ThreadPool();

  /// False if there is no thread to run the job, which must not throw. Urgent jobs go first.
  bool submit(std::function<void()> job, bool is_urgent);
  void wait_until_idle();

 private:
  std::size_t waiting_jobs() const { return urgent_.size() + others_.size(); }
  void try_adding_thread();
  void serve();

  std::size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable has_work_, is_idle_;
  std::deque<std::function<void()>> urgent_, others_;
  std::vector<std::thread> threads_;
  std::size_t running_jobs_ = 0;
  bool is_ending_ = false;
};

}  // namespace serrate::files
