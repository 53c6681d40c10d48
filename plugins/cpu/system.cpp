#include "system.hpp"

#include <oneapi/tbb/info.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace serrate::cpu {
namespace {

// The version 2 control group of this process and its ancestors, any of which may hold a limit.
std::vector<std::string> control_groups() {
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
double read_limit(const std::string& path, int which = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int word = 0; word <= which; ++word) file >> number;
  return file && number > 0 ? number : HUGE_VAL;
}

double processor_quota() {
  double least = HUGE_VAL;
  const auto add = [&least](double quota, double period) {
    if (std::isfinite(period)) least = std::min(least, std::ceil(quota / period));
  };
  add(read_limit("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"), read_limit("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  for (const std::string& group : control_groups())
    add(read_limit(group + "/cpu.max"), read_limit(group + "/cpu.max", 1));
  return least;
}

std::vector<Variant> detect_variants() {
  std::vector<Variant> variants;
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    variants.push_back({"avx512", &avx512::kLoops});
  }
  if (has_avx2) variants.push_back({"avx2", &avx2::kLoops});
#endif
  variants.push_back({"baseline", &baseline::kLoops});
  return variants;
}

}  // namespace

std::span<const Variant> usable_variants() {
  static const std::vector<Variant> variants = detect_variants();
  return variants;
}

int default_thread_count() {
  const char* variable = std::getenv("SERRATE_THREADS");
  if (variable == nullptr || *variable == '\0') {
    return static_cast<int>(std::min<double>(tbb::info::default_concurrency(), processor_quota()));
  }
  const std::string_view text = variable;
  int count = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  if (failure != std::errc() || end != text.end() || count < 1) {
    throw std::invalid_argument("SERRATE_THREADS is \"" + std::string(text) + "\", which is not a positive number");
  }
  return count;
}

std::int64_t usable_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  bytes = std::min(bytes, read_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
  for (const std::string& group : control_groups()) bytes = std::min(bytes, read_limit(group + "/memory.max"));
  return static_cast<std::int64_t>(bytes);
}

}  // namespace serrate::cpu
