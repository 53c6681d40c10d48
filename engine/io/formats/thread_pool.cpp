#include "io/formats/thread_pool.hpp"

#include "allocation/reserve.hpp"
#include "base/resources.hpp"

namespace serrate::files {

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

bool ThreadPool::submit(std::function<void()> job, bool is_urgent) {
  std::unique_lock lock(mutex_);
  if (threads_.size() < most_threads_ && threads_.size() <= running_jobs_ + waiting_jobs()) try_adding_thread();
  if (threads_.empty()) return false;
  (is_urgent ? urgent_ : others_).push_back(std::move(job));
  lock.unlock();
  has_work_.notify_one();
  return true;
}

void ThreadPool::wait_until_idle() {
  std::unique_lock lock(mutex_);
  is_idle_.wait(lock, [this] { return running_jobs_ + waiting_jobs() == 0; });
}

void ThreadPool::try_adding_thread() {
  try {
    if (resources::affordable_threads() > std::ssize(threads_)) threads_.emplace_back([this] { serve(); });
  } catch (const std::exception&) {
    return;  // A later job tries again.
  }
}

void ThreadPool::serve() {
  prepare_thread();
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return is_ending_ || waiting_jobs() > 0; });
    if (is_ending_) return;
    auto& queue = urgent_.empty() ? others_ : urgent_;
    std::function<void()> job = std::move(queue.front());
    queue.pop_front();
    ++running_jobs_;
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    if (--running_jobs_ + waiting_jobs() == 0) is_idle_.notify_all();
  }
}

}  // namespace serrate::files
