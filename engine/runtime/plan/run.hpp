// Runs one step whose operands are ready, and publishes its outputs.
#pragma once

#include "runtime/plan/compiler.hpp"

namespace serrate {

/// `compiler` holds the task's program, if it has one. The work is put down to `origin`.
void run_task(const Task& task, Compiler* compiler, const Demand& demand, const Origin& origin);

/// Lengths whose tasks are a Fetch, in one wait.
void run_fetches(std::span<const NodePtr> lengths);

/// Computes expressions of one length.
void run_map(std::span<const NodePtr> group, Compiler& compiler);

/// Runs a compaction that writes these expressions of its kept items, in place of their positions.
void run_filter(const Task& filter, std::span<const NodePtr> group, Compiler& compiler);

}  // namespace serrate
