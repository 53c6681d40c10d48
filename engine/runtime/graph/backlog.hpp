// Bounds on how much work may wait, so that a long loop runs in flat memory.
#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate {

struct Recipe;

/// What waiting work may keep alive. Small beside a machine's memory, and large enough to hide a kernel's launch.
inline constexpr std::int64_t kMostHeldBytes = std::int64_t{256} << 20;

/// That, or less on a backend with a memory limit.
std::int64_t most_held_bytes(const Device& device);

/// Node::live_bytes(), and the size of every column of known length that has been left to be loaded later. Work can
/// only have come to hold much if this has grown.
std::int64_t bytes_in_sight();
void note_unloaded(std::int64_t items, serrate_dtype dtype);

/// Computes those of the recipe's inputs that end a long chain, as in `x = x + 1`, or that alone keep many bytes alive,
/// as in `x = x + next_chunk()`.
void bound_inputs(const Recipe& recipe);

/// While it lives, bound_inputs() does nothing on this thread, so that making nodes computes nothing.
class WithoutBounds {
 public:
  WithoutBounds();
  ~WithoutBounds();
  WithoutBounds(const WithoutBounds&) = delete;
  WithoutBounds& operator=(const WithoutBounds&) = delete;
};

/// More gathers in a row than an ordinary analysis has, whose chains fuse as they are.
inline constexpr std::size_t kLongChain = 8;

/// Whether the positions have or will get memory of their own. An expression may be far too long to store.
bool is_stored_index(const Buffer& index);
/// One index that will be stored, and takes what kLongChain indexes take one after another.
Buffer composed(std::span<const Buffer> indexes);

/// gather(source, index) with one stored index for the whole chain, if `source` ends a long chain of gathers, as from
/// `x = x[cut]` in a loop. The fields of records share that index, and the earlier ones are freed. Otherwise null.
Buffer gather_through_chain(const Buffer& source, const Buffer& index);

/// Notes a histogram that waits. This thread's earlier ones are filled if they are many, or memory has grown meanwhile.
void note_waiting(const Buffer& bins);

/// Fills this thread's waiting histograms that were made after the node with this id. One that fails waits on, and
/// gives its error to whoever reads it.
void fill_waiting(std::uint64_t after_id);

}  // namespace serrate
