#pragma once

#include <pthread.h>

#include <cstddef>
#include <latch>
#include <vector>

namespace serrate::resources {

/// How many of that many threads can run at once now, found by starting them. TBB and OpenMP end the process if one of
/// theirs cannot start.
inline int startable_threads(int wanted, std::size_t stack_bytes) {
  std::vector<pthread_t> started;
  started.reserve(wanted);
  std::latch all_tried(1);
  const auto wait = [](void* latch) -> void* { return static_cast<std::latch*>(latch)->wait(), nullptr; };
  pthread_attr_t sized;
  pthread_attr_init(&sized);
  pthread_attr_setstacksize(&sized, stack_bytes);
  for (pthread_t thread{}; std::ssize(started) < wanted && pthread_create(&thread, &sized, wait, &all_tried) == 0;) {
    started.push_back(thread);
  }
  pthread_attr_destroy(&sized);
  all_tried.count_down();
  for (const pthread_t thread : started) pthread_join(thread, nullptr);
  return static_cast<int>(started.size());
}

}  // namespace serrate::resources
