// Runs cases on one backend, in this process, as GoogleTest tests.
#pragma once

#include <span>

#include "cell.hpp"
#include "options.hpp"
#include "worker.hpp"

namespace serrate::matrix {

/// A case with some seeds, which run side by side and pass or fail together.
struct Job {
  const Case* tested;
  std::uint64_t seed;  ///< The first.
  int seeds = 1;

  std::string title() const;
  /// The flags that run just this job, except for --backend.
  std::string repeat_flags(const Options& options) const;
};

/// Sends {"usable", detail}, {"unusable", reason} or, if there is no reference to compare with, {"error", reason}.
/// After the first it sends for each job, in order, "passed", "failed" or "skipped" and then the messages. A process
/// can call this once.
void run_jobs(const std::string& backend, std::span<const Job> jobs, const Options& options, const Send& send);

}  // namespace serrate::matrix
