// The interpreter. A program is translated once for a call, and each worker runs it, a tile at a time, on a Machine.
#pragma once

#include <bitset>
#include <serrate/sdk/plan.hpp>
#include <span>

#include "context.hpp"
#include "interpreter/stretches.hpp"

namespace serrate::cpu {

class Code {
 public:
  /// With `outputs`, results come in their dtypes; without, in their value types. A tile is a power of two, and no
  /// smaller than `smallest_tile` unless the whole program is.
  Code(const Loops& loops, const serrate_program& program, const serrate_output* outputs = nullptr,
       int smallest_tile = kBlock);

  /// For results that go straight to memory: shrinks the tile if the program is limited by memory's speed.
  void suit_streaming();

  int tile() const { return tile_; }
  /// How many items make a task: a power of two, and a whole number of tiles.
  int64_t grain() const { return grain_; }

 private:
  friend class Machine;
  /// With this few steps a tile takes less time than memory needs to answer.
  static constexpr int kShortProgram = 8;
  static constexpr int kMostSteps = 2 * SERRATE_MAX_INSTRUCTIONS + SERRATE_MAX_RESULTS + 2;

  /// Where a register's memory is.
  struct Home {
    enum class Kind : std::uint8_t { tile, block, located };
    Kind kind;
    std::uint16_t number;
  };

  /// A load, or a gather at a ramp, that reads its input in place.
  struct View {
    std::uint16_t place;
    std::uint16_t item_size;
    const std::byte* data;
    /// Outside so many items it reads zero.
    int64_t length;
    /// SERRATE_NO_VALUE for INDEX.
    int ramp;
  };

  void absorb_products(sdk::Plan& plan);
  void share_registers(sdk::Plan& plan);
  void skip_followed_values(const sdk::Plan& plan);
  void translate(int value, bool bits_show);
  void translate_sum_of_products(int value, bool bits_show);
  void translate_load(int value, const serrate_input& input, int ramp);
  int locate(int index, int64_t length, bool uses_windows);
  void deliver(int value, int dtype);
  void add_operation(StepFunction run, int value, std::initializer_list<int> operands);
  void make_block(int value);
  int add_register(Home::Kind kind);
  Step& add_step(StepFunction run, int out, std::initializer_list<int> in, bool once = false);
  bool is_block(int place) const { return homes_[holder_[place]].kind == Home::Kind::block; }
  bool is_fixed(int value) const { return stretches_.course(value) == Course::fixed; }

  const Loops& loops_;
  const serrate_program& program_;
  Stretches stretches_;
  int tile_ = 0;
  int64_t grain_ = 0;
  bool uses_lists_ = false;
  bool has_quick_tiles_ = false;
  int register_count_ = 0;
  int home_counts_[3] = {};
  int view_count_ = 0;
  int step_count_ = 0;
  int constant_step_count_ = 0;
  /// The results, and then `present` if there is one.
  int delivered_count_ = 0;
  std::bitset<SERRATE_MAX_INSTRUCTIONS> is_absorbed_;
  std::bitset<SERRATE_MAX_INSTRUCTIONS> takes_no_step_;
  /// The register that holds each one's bits: its own, or that of the value that it merely relabels.
  std::uint16_t holder_[Frame::kRegisters];
  int results_[SERRATE_MAX_RESULTS + 1];
  int64_t result_sizes_[SERRATE_MAX_RESULTS + 1];
  Home homes_[Frame::kRegisters];
  View views_[SERRATE_MAX_INSTRUCTIONS];
  /// Those of every tile from the front, and from the back those that a machine runs once, on constants.
  Step steps_[kMostSteps];
  std::bitset<Frame::kRegisters> has_window_reader_;
};

class Machine {
 public:
  Machine(const Code& code, Pool& pool);

  /// Calls body(begin, count) for pieces that each fit a tile and lie in one stretch, and so are quickest to run.
  template <class Body>
  void for_each_piece(Range items, const Body& body) {
    for (int64_t begin = items.begin; begin < items.end;) {
      const int64_t end = std::min({begin + code_.tile_, reach(begin), items.end});
      body(begin, static_cast<int>(end - begin));
      begin = end;
    }
  }

  /// Computes at most a tile of items, and at least one.
  void run(int64_t begin, int count);

  /// Computes any number of items, and writes the results to their place in the outputs.
  void run_into(const serrate_output* outputs, Range items);
  /// The same, past the caches.
  void stream_into(const serrate_output* outputs, Range items);

  /// Of the last run: readable to the end of its last block, and kOverhang items beyond.
  const void* result(int which = 0) const { return is_joined_ ? joined(which) : frame_.at[code_.results_[which]]; }
  const std::uint8_t* present() const;
  /// The first result, `present`, and a spare tile.
  Run values(int count) const { return {result(), present(), count, spare_}; }

 private:
  /// Enough for small inputs, which then allocate nothing.
  static constexpr std::size_t kLocalBytes = 16 << 10;
  /// The tiles before those that results are joined in.
  static constexpr int kSpareAndMarks = 2;

  // The overhang also keeps tiles from lying a multiple of 4 KiB apart, where they would compete for cache sets.
  static std::size_t tile_bytes(const Code& code) { return (code.tile_ + kOverhang) * sizeof(uint64_t); }
  static int own_tiles(const Code& code) {
    return kSpareAndMarks + (code.stretches_.has_cuts() ? code.delivered_count_ : 0);
  }
  static std::size_t total_bytes(const Code& code);
  std::byte* home(int place) const;
  void find_lists(int64_t begin, int64_t end);
  /// Where a result, or after those `present`, is put together from several stretches.
  std::byte* joined(int which) const { return spare_ + (kSpareAndMarks + which) * tile_bytes(code_); }
  /// Enters the stretch that holds the item, and returns its end.
  int64_t reach(int64_t item) {
    if (item < stretch_.begin || item >= stretch_.end) enter_stretch(item);
    return stretch_.end;
  }
  void enter_stretch(int64_t begin);
  void run_within_stretch(int64_t begin, int count);
  void run_quickly(int64_t begin);
  void run_steps(int count, int64_t left);

  const Code& code_;
  Scratch<std::byte> borrowed_;
  std::byte* bases_[3];
  std::byte* spare_;
  Range stretch_{0, 0};
  bool is_joined_ = false;
  Frame frame_;
  alignas(64) std::byte local_[kLocalBytes];
};

}  // namespace serrate::cpu
