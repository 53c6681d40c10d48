// What the process may use of this machine. The engine, the file readers and the cpu plugin each compile this.
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace serrate::resources {
namespace detail {

// The version 2 control group of this process and its ancestors, any of which may hold a limit.
inline std::vector<std::string> control_groups() {
  const std::string root = "/sys/fs/cgroup";
  std::vector<std::string> folders{root};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3); path.size() > 1; path.erase(path.rfind('/')))
      folders.push_back(root + path);
  }
  return folders;
}

// The number that is word `which` of a file. Infinite where there is none, which is also how "max" and -1 read.
inline double read_limit(const std::string& path, int which = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int word = 0; word <= which; ++word) file >> number;
  return file && number > 0 ? number : HUGE_VAL;
}

inline double processor_quota() {
  double least = HUGE_VAL;
  const auto add = [&least](double quota, double period) {
    if (std::isfinite(period)) least = std::min(least, std::ceil(quota / period));
  };
  add(read_limit("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"), read_limit("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  for (const std::string& group : control_groups())
    add(read_limit(group + "/cpu.max"), read_limit(group + "/cpu.max", 1));
  return least;
}

struct MappedBytes {
  double all = 0;
  double data = 0;
};

// It allocates nothing, since memory may have run out.
inline MappedBytes mapped_bytes() {
  char text[128] = {};
  const int file = ::open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  const bool was_read = ::read(file, text, sizeof text - 1) > 0;
  ::close(file);
  double pages[6] = {};
  char* next = text;
  for (double& count : pages) count = was_read ? static_cast<double>(std::strtoll(next, &next, 10)) : 0;
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  return {pages[0] * page, pages[5] * page};
}

inline double process_limit(int resource) {
  rlimit limit{};
  const bool is_set = getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return is_set ? static_cast<double>(limit.rlim_cur) : HUGE_VAL;
}

}  // namespace detail

/// Far beyond any machine, and well below what would exhaust the process.
inline constexpr int kMostThreads = 4096;

/// The processors that affinity and control groups allow.
inline int usable_cores() {
  cpu_set_t sets[kMostThreads / CPU_SETSIZE];
  const bool is_known = sched_getaffinity(getpid(), sizeof sets, sets) == 0;
  const double cores =
      is_known ? CPU_COUNT_S(sizeof sets, sets) : static_cast<int>(std::thread::hardware_concurrency());
  return static_cast<int>(std::max(std::min(cores, detail::processor_quota()), 1.0));
}

/// SERRATE_THREADS, or "" if it is not set.
inline std::string_view thread_setting() {
  const char* variable = std::getenv("SERRATE_THREADS");
  return variable == nullptr ? "" : variable;
}

/// That, if it is a number from 1 to kMostThreads. The cpu backend is what reports any other value.
inline std::optional<int> chosen_threads() {
  const std::string_view text = thread_setting();
  int count = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  const bool is_valid = failure == std::errc() && end == text.end() && count >= 1 && count <= kMostThreads;
  return is_valid ? std::optional(count) : std::nullopt;
}

inline int default_threads() { return chosen_threads().value_or(usable_cores()); }

/// Whether ulimit -d or -v is set.
inline bool has_memory_limit() {
  return std::isfinite(detail::process_limit(RLIMIT_DATA)) || std::isfinite(detail::process_limit(RLIMIT_AS));
}

/// How many more threads one pool may start now: those that fit in a quarter of what ulimit -d and -v leave.
inline int affordable_threads() {
  if (!has_memory_limit()) return kMostThreads;
  const double data = detail::process_limit(RLIMIT_DATA);
  const double all = detail::process_limit(RLIMIT_AS);
  // A stack and some allocator's caches. The C library also reserves addresses for a heap of the thread's own.
  constexpr double kThreadBytes = 10 << 20;
  constexpr double kHeapAddresses = 64 << 20;
  const detail::MappedBytes used = detail::mapped_bytes();
  const double fit = std::min((data - used.data) / kThreadBytes, (all - used.all) / (kThreadBytes + kHeapAddresses));
  return static_cast<int>(std::clamp<double>(fit / 4, 0, kMostThreads));
}

/// Physical memory, or a control group's limit if that is lower.
inline std::int64_t usable_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  bytes = std::min(bytes, detail::read_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
  for (const std::string& group : detail::control_groups())
    bytes = std::min(bytes, detail::read_limit(group + "/memory.max"));
  return static_cast<std::int64_t>(bytes);
}

}  // namespace serrate::resources
