#include "interpreter/machine.hpp"

#include <cstring>
#include <serrate/sdk/types.hpp>

#include "kernels.hpp"
#include "lists.hpp"

namespace serrate::cpu {
namespace {

constexpr std::size_t kBlockBytes = kBlock * sizeof(uint64_t);

// How many items ahead a quick tile asks for input.
constexpr int64_t kQuickAhead = 512;

// A Located is only as long as the tile needs.
std::size_t located_bytes(int tile) { return offsetof(Located, lane) + tile * sizeof(std::int32_t); }

// Steps that only compute leave the memory bus idle, unless the next tile's input has been asked for.
void prefetch(const void* from, int64_t bytes) {
  constexpr int64_t kCacheLine = 64;
#pragma GCC unroll 4
  for (int64_t byte = 0; byte < bytes; byte += kCacheLine) __builtin_prefetch(static_cast<const char*>(from) + byte);
}

void fill_block(std::byte* block, int type, uint64_t word) {
  switch (type) {
#define SERRATE_CASE(DTYPE, T)                                                                    \
  case DTYPE:                                                                                     \
    std::fill_n(reinterpret_cast<std::add_pointer_t<T>>(block), kBlock, sdk::from_word<T>(word)); \
    break;
    SERRATE_VALUE_TYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      break;
  }
}

}  // namespace

std::size_t Machine::total_bytes(const Code& code) {
  const auto [tiles, blocks, located] = code.home_counts_;
  return (tiles + own_tiles(code)) * tile_bytes(code) + blocks * kBlockBytes + located * located_bytes(code.tile_);
}

Machine::Machine(const Code& code, Pool& pool)
    : code_(code), borrowed_(pool, total_bytes(code) > kLocalBytes ? total_bytes(code) : 0) {
  const auto [tiles, blocks, located] = code.home_counts_;
  spare_ = total_bytes(code) > kLocalBytes ? borrowed_.data() : local_;
  frame_.marks = spare_ + tile_bytes(code);
  bases_[0] = spare_ + own_tiles(code) * tile_bytes(code);
  // Flags are read in whole words, in which those beyond a run's end must be 0 or 1 too.
  std::fill(joined(0), bases_[0], std::byte{});
  bases_[1] = bases_[0] + tiles * tile_bytes(code);
  bases_[2] = bases_[1] + blocks * kBlockBytes;
  for (int place = 0; place < code.register_count_; ++place) frame_.at[place] = home(place);

  const serrate_program& program = code.program_;
  frame_.lists = program.lists;
  frame_.first_list = frame_.last_list = 0;
  frame_.blocks = 1;
  for (int value = 0; value < program.instruction_count; ++value) {
    const serrate_instruction& instruction = program.instructions[value];
    if (instruction.op == SERRATE_OP_CONSTANT) fill_block(frame_.at[value], instruction.type, instruction.immediate);
  }
  for (int k = 1; k <= code.constant_step_count_; ++k) {
    const Step& step = code.steps_[Code::kMostSteps - k];
    step.run(step, frame_);
  }
  for (const int value : code.stretches_.followed()) {
    const serrate_instruction& instruction = program.instructions[value];
    for (int which = 0; which < sdk::operand_count(instruction.op); ++which) {
      const int operand = sdk::operand(instruction, which);
      if (!code.is_fixed(operand)) continue;
      frame_.words[operand] = sdk::load_word(frame_.at[code.holder_[operand]], program.instructions[operand].type, 0);
    }
  }
}

void Machine::enter_stretch(int64_t begin) {
  const Stretches& stretches = code_.stretches_;
  if (stretches.follows_lists()) find_lists(begin, begin + 1);
  stretch_ = {begin, stretches.enter(begin, frame_.first_list, frame_.words)};
  for (const int value : stretches.followed()) {
    const int type = code_.program_.instructions[value].type;
    if (code_.is_block(value)) fill_block(frame_.at[value], type, frame_.words[value]);
  }
}

std::byte* Machine::home(int place) const {
  const auto [kind, number] = code_.homes_[place];
  const std::size_t size = kind == Code::Home::Kind::tile    ? tile_bytes(code_)
                           : kind == Code::Home::Kind::block ? kBlockBytes
                                                             : located_bytes(code_.tile_);
  return bases_[static_cast<int>(kind)] + number * size;
}

void Machine::find_lists(int64_t begin, int64_t end) {
  const int64_t* offsets = frame_.lists.offsets;
  if (offsets == nullptr) return;
  const int64_t from = offsets[frame_.last_list] <= begin    ? frame_.last_list
                       : offsets[frame_.first_list] <= begin ? frame_.first_list
                                                             : 0;
  frame_.first_list = advance(offsets, from, frame_.lists.count, begin);
  frame_.last_list = advance(offsets, frame_.first_list, frame_.lists.count, end - 1);
  const int64_t spanned = std::min<int64_t>(frame_.last_list - frame_.first_list, code_.tile_);
  prefetch(offsets + frame_.last_list, std::min(2 * spanned, frame_.lists.count - frame_.last_list) * sizeof *offsets);
}

void Machine::run(int64_t begin, int count) {
  is_joined_ = reach(begin) < begin + count;
  if (!is_joined_) return run_within_stretch(begin, count);
  for_each_piece({begin, begin + count}, [&](int64_t first, int some) {
    run_within_stretch(first, some);
    for (int r = 0; r < code_.delivered_count_; ++r) {
      const int64_t size = code_.result_sizes_[r];
      std::memcpy(joined(r) + (first - begin) * size, frame_.at[code_.results_[r]], some * size);
    }
  });
}

void Machine::run_within_stretch(int64_t begin, int count) {
  frame_.begin = begin;
  frame_.blocks = (count + kBlock - 1) / kBlock;
  const int64_t padded = frame_.blocks * kBlock;
  const int64_t left = code_.program_.length - begin;
  for (const Code::View& view : std::span(code_.views_, code_.view_count_)) {
    const auto first = static_cast<int64_t>(begin + (view.ramp == SERRATE_NO_VALUE ? 0 : frame_.words[view.ramp]));
    const int64_t start = std::clamp(first, -padded - kOverhang, view.length);
    const Range wanted{start, start + padded + kOverhang};
    if (wanted.begin >= 0 && wanted.end <= view.length) {
      frame_.at[view.place] = const_cast<std::byte*>(view.data) + wanted.begin * view.item_size;
      continue;
    }
    std::byte* copy = frame_.at[view.place] = home(view.place);
    const int64_t first_inside = std::max<int64_t>(start, 0);
    const int64_t before = (first_inside - start) * view.item_size;
    const int64_t inside = (std::min(wanted.end, view.length) - first_inside) * view.item_size;
    std::fill_n(copy, before, std::byte{});
    std::copy_n(view.data + first_inside * view.item_size, inside, copy + before);
    std::fill(copy + before + inside, copy + wanted.size() * view.item_size, std::byte{});
  }
  if (code_.uses_lists_) find_lists(begin, begin + std::min(padded, left));
  run_steps(count, left);
}

// A short program asks for its input two tiles ahead. Asking for all of a tile at once would stall until most had
// arrived, so a part goes before each of the first steps.
void Machine::run_steps(int count, int64_t left) {
  // A cache line of 32-bit items.
  constexpr int64_t kLeastPart = 16;
  const int64_t ahead = std::min<int64_t>(code_.step_count_ <= Code::kShortProgram ? 2 * count : count, left);
  const int64_t wanted = std::min<int64_t>(count, left - ahead);
  const int64_t part =
      divide_up(wanted, std::clamp(code_.step_count_, 1, Code::kShortProgram) * kLeastPart) * kLeastPart;
  const Step* step = code_.steps_;
  const Step* const end = step + code_.step_count_;
  for (int64_t done = 0; done < wanted; done += part) {
    for (const Code::View& view : std::span(code_.views_, code_.view_count_)) {
      prefetch(frame_.at[view.place] + (ahead + done) * view.item_size, std::min(part, wanted - done) * view.item_size);
    }
    if (step == end) continue;
    step->run(*step, frame_);
    ++step;
  }
  for (; step != end; ++step) step->run(*step, frame_);
}

// The step that computes a result writes straight to an output, where the next piece replaces the rest of its last
// block. A view, a repeated result and a block that would reach past the items are copied there afterwards.
void Machine::run_into(const serrate_output* outputs, Range items) {
  for_each_piece(items, [&](int64_t begin, int count) {
    const auto target = [&](int r) {
      return static_cast<std::byte*>(outputs[r].data) + begin * code_.result_sizes_[r];
    };
    const bool has_room = begin + divide_up(count, kBlock) * kBlock <= items.end;
    for (int r = 0; r < code_.program_.result_count; ++r) {
      const int place = code_.results_[r];
      frame_.at[place] = has_room ? target(r) : home(place);
    }
    run_within_stretch(begin, count);
    for (int r = 0; r < code_.program_.result_count; ++r) {
      if (result(r) != target(r)) std::memcpy(target(r), result(r), count * code_.result_sizes_[r]);
    }
  });
}

// A whole tile that is far from the end, of a program that uses no lists.
inline void Machine::run_quickly(int64_t begin) {
  frame_.begin = begin;
  frame_.blocks = code_.tile_ / kBlock;
  for (const Code::View& view : std::span(code_.views_, code_.view_count_)) {
    const std::byte* first = frame_.at[view.place] = const_cast<std::byte*>(view.data) + begin * view.item_size;
    prefetch(first + kQuickAhead * view.item_size, code_.tile_ * view.item_size);
  }
  for (const Step& step : std::span(code_.steps_, code_.step_count_)) step.run(step, frame_);
}

void Machine::stream_into(const serrate_output* outputs, Range items) {
  const int result_count = code_.program_.result_count;
  const int64_t* sizes = code_.result_sizes_;
  const int64_t quick_end = code_.has_quick_tiles_ ? code_.program_.length - kQuickAhead - code_.tile_ : 0;
  reach(items.begin);
  for_each_tile(items, code_.tile_, [&](int64_t begin, int count) {
    begin < quick_end ? run_quickly(begin) : run(begin, count);
    for (int r = 0; r < result_count; ++r) {
      code_.loops_.stream(static_cast<std::byte*>(outputs[r].data) + begin * sizes[r], result(r), count * sizes[r]);
    }
  });
  code_.loops_.finish_streams();
}

const std::uint8_t* Machine::present() const {
  if (code_.program_.present == SERRATE_NO_VALUE) return nullptr;
  return static_cast<const std::uint8_t*>(result(code_.program_.result_count));
}

}  // namespace serrate::cpu
