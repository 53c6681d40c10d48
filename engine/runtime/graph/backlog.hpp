// Bounds on how much work may wait, so that a long loop runs in flat memory.
#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate {

struct Recipe;

/// What waiting work may keep alive. Small beside a machine's memory, and large enough to hide a kernel's launch.
inline constexpr std::int64_t kMostHeldBytes = std::int64_t{256} << 20;

/// That, or less on a backend with a memory limit.
std::int64_t most_held_bytes(const Device& device);

/// Computes those of the recipe's inputs that end a long chain, as in `x = x + 1`, or that alone keep many bytes alive,
/// as in `x = x + next_chunk()`.
void bound_inputs(const Recipe& recipe);

/// Notes a histogram that waits. This thread's earlier ones are filled if they are many, or memory has grown meanwhile.
void note_waiting(const Buffer& bins);

/// Fills this thread's waiting histograms that were made after the node with this id. One that fails waits on, and
/// gives its error to whoever reads it.
void fill_waiting(std::uint64_t after_id);

}  // namespace serrate
