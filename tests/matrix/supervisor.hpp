// Chooses the backends and has each tested by worker processes. Unless options.in_process is set, no plugin is loaded
// in this process.
#pragma once

#include "jobs.hpp"
#include "report.hpp"

namespace serrate::matrix {

/// The names to test, each once. Throws if a plugin that was given by its path is none.
Names choose_backends(const Options& options);

/// Reports every job. One that crashes or hangs fails, and a new worker goes on from the next.
void test_backend(const std::string& backend, std::span<const Job> jobs, const Options& options, Report& report);

}  // namespace serrate::matrix
