// The inner loops, which the folder vector/ supplies once for each instruction set.
//
// That folder is compiled several times, so it may share only plain data with the rest: an inline function from here or
// from the standard library would be merged at link time with a copy that needs other instructions.
#pragma once

#include <serrate/plugin.h>

#include <cstddef>
#include <cstdint>

namespace serrate::cpu {

using std::int64_t;
using std::uint64_t;

/// Programs run on whole blocks, so their loops have no remainder. It is the widest vector of bytes.
inline constexpr int kBlock = 64;
/// A tile is the run of items that each step computes before the next step starts.
inline constexpr int kTileBits = 11;
inline constexpr int kLargestTile = 1 << kTileBits;
/// How many items past a tile's last block may be read, by loads that start inside it.
inline constexpr int kOverhang = 16;
/// The most items that a reducer takes straight from an input at once.
inline constexpr int64_t kLongestPiece = 32768;
/// Memory serves one core faster from this many places at once than from one.
inline constexpr int kStreams = 4;

/// A processor that does not let loads pass stores of unknown address, as in many virtual machines, would run a loop of
/// scattered stores one latency at a time. Such loops load this many addresses before they store to any.
inline constexpr int kLoadsAhead = 8;

/// What the steps of a program share while they compute one tile.
struct Frame {
  /// The program's values, then at most one more for each, for each result and for `present`.
  static constexpr int kRegisters = 2 * SERRATE_MAX_INSTRUCTIONS + SERRATE_MAX_RESULTS + 1;

  int64_t begin;
  int blocks;
  serrate_lists lists;
  int64_t first_list, last_list;  ///< Those of the tile's first and last items.
  std::byte* marks;               ///< Room for a tile of 32-bit words, where mark_lists leaves each item's list.
  std::byte* at[kRegisters];
  uint64_t words[SERRATE_MAX_INSTRUCTIONS];  ///< As Stretches::enter() leaves them.
};

struct Step;
using StepFunction = void (*)(const Step& step, Frame& frame);

struct Step {
  StepFunction run;
  const void* data;  ///< The input of a load or a gather.
  int64_t length;    ///< Its length.
  std::uint16_t out;
  std::uint16_t in[4];
  /// Items from one block of an operand to the next: kBlock, or 0 for a constant, which is a single block.
  std::uint8_t stride[4];
};

/// One side of a sum, made of two operands of a step: the first, its square, or the product of both.
enum class Term : std::uint8_t { value, square, product };

/// What the gathers that share an index, and the length of their inputs, need to know about one tile of it.
struct Located {
  static constexpr int kMostGroups = kLargestTile / 8;

  bool inside;                      ///< Every index is in bounds.
  bool windowed;                    ///< Most groups of indexes span a narrow window, and the fields below are set.
  uint64_t wide[kMostGroups / 64];  ///< A bit for each group that does not.
  std::int32_t base[kMostGroups];   ///< Where each group's window starts.
  alignas(64) std::int32_t lane[kLargestTile];  ///< Each index within its window.
};

struct Gatherer {
  StepFunction run;  ///< Reads an index and then its Located.
  bool uses_windows;
};

/// Values to reduce, readable to the end of their last block and kOverhang beyond.
struct Run {
  const void* values;
  const std::uint8_t* present;  ///< Null if all are.
  int count;
  void* scratch;  ///< Room for as many values.
};

struct Partial {
  uint64_t word;
  int64_t rank;
};

struct Reducer {
  /// Reduces whole lists. The run starts at offsets[0].
  void (*lists)(const Run& run, const int64_t* offsets, int64_t count, void* output);
  /// Reduces part of a long list that starts on a chunk, leaving a NaN as the hardware gave it.
  Partial (*piece)(const Run& run);
  /// Takes each value into a result of its own, which starts afresh at step 0. MIN to ARGMAX note the step at which
  /// each best value came, or -1.
  void (*across)(const Run& run, void* results, std::int32_t* steps, std::int32_t step) = nullptr;
  /// Null, or the results of kStreams whole lists at once. None has absent items or more than kLongestPiece.
  void (*pieces)(const Run* runs, Partial* results) = nullptr;
};

/// The present items of a tile.
struct Selection {
  int count;
  std::uint16_t positions[kLargestTile + 8];
  std::uint8_t masks[kLargestTile / 8 + 1];    ///< A bit for each item.
  std::uint16_t before[kLargestTile / 8 + 1];  ///< How many items are present before each mask.
};

/// Sorting by rank takes quadratic time. Up to here it still beats the quicksort.
inline constexpr int kLongestRankSort = 64;

struct Loops {
  /// For SELECT and everything after it.
  StepFunction (*operation)(const serrate_instruction& instruction, bool bits_show);
  /// For ADD or SUBTRACT on floats, of which at least one side is not a plain value.
  StepFunction (*sum_of_products)(const serrate_instruction& sum, Term left, Term right, bool bits_show);
  StepFunction (*widen)(int dtype);
  StepFunction (*shorten)(int dtype);
  Gatherer (*gather)(int dtype);
  /// Both fill a Located. The second looks for windows, which pays once several gathers share it.
  StepFunction check_bounds, find_windows;
  /// The same for an index that is LIST, whose windows pay for one gather.
  StepFunction check_list_bounds, find_list_windows;
  StepFunction ramp, mark_lists, list, rank;
  /// INDEX divided by the step's length, which is at least kBlock: each item's list, among regular ones.
  StepFunction regular_list;

  /// Copies without reading the target's cache lines first, where the processor can. Others see it after
  /// finish_streams.
  void (*stream)(void* to, const void* from, std::size_t bytes);
  void (*finish_streams)();

  Reducer (*reducer)(int reducer, int type);
  /// Reads whole blocks of flags, and ignores those from `count` on.
  void (*select)(const std::uint8_t* present, int count, Selection& selection);
  void (*take)(const Selection& selection, const void* values, int item_size, void* output);
  /// As integers of 4 or 8 bytes.
  void (*take_indexes)(const Selection& selection, int64_t begin, int item_size, void* output);
  /// output[k] = kept + the present items before offsets[k], all of which lie in the tile that starts at `begin`.
  void (*count_before)(const Selection& selection, int64_t begin, const int64_t* offsets, int64_t count, int64_t kept,
                       int64_t* output);
  /// Gives each item of whole blocks its slot, or bins + 2 if it has none.
  void (*find_slots)(const serrate_histogram_args& args, int type, const Run& run, int64_t* slots);
  /// Sorts lists of at most kLongestRankSort items, and together at most kLargestTile.
  void (*sort_lists)(const serrate_sort_args& args, const int64_t* offsets, int64_t count);
  /// Each sorts `count` words in place, unstably, and overwrites as many spare ones.
  void (*sort_narrow)(std::int32_t* words, std::int32_t* spare, int64_t count);
  void (*sort_wide)(int64_t* words, int64_t* spare, int64_t count);
};

namespace baseline {
extern const Loops kLoops;
}
namespace avx2 {
extern const Loops kLoops;
}
namespace avx512 {
extern const Loops kLoops;
}

}  // namespace serrate::cpu
