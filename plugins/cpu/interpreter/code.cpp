// Translates a program into steps.
#include <algorithm>
#include <bit>
#include <serrate/sdk/types.hpp>
#include <tuple>
#include <utility>

#include "interpreter/machine.hpp"

namespace serrate::cpu {
namespace {

// Smaller tiles spend more on dispatch. Larger ones leave the first-level cache, and read memory in bursts too long to
// overlap with computing.
constexpr int kTile = 256;
// Tiles are twice that if so few values are alive at once that they still fit the cache, and an item's loads are so
// narrow that the bursts stay short.
constexpr int kFewValues = 10;
constexpr int kNarrowLoads = 8;
// So small that the processor overlaps one tile's reads with the writes of the one before.
constexpr int kStreamedTile = 128;
// Items times steps in a task: long enough to hide claiming it, short enough to balance a small call.
constexpr int64_t kTaskWork = 1 << 18;

bool is_float_sum(const serrate_instruction& instruction) {
  return (instruction.op == SERRATE_OP_ADD || instruction.op == SERRATE_OP_SUBTRACT) &&
         (instruction.type == SERRATE_FLOAT32 || instruction.type == SERRATE_FLOAT64);
}

// Whether the result has the bits of the operand.
bool relabels(const serrate_instruction& instruction) {
  const auto is_integer = [](int type) { return type == SERRATE_INT64 || type == SERRATE_UINT64; };
  if (instruction.op == SERRATE_OP_CAST) return is_integer(instruction.type) && is_integer(instruction.operand_type);
  return instruction.op == SERRATE_OP_BITS &&
         (instruction.type == SERRATE_FLOAT64 || instruction.operand_type == SERRATE_FLOAT64);
}

// Whether it divides INDEX by a constant of at least a block.
bool finds_regular_list(const serrate_program& program, const serrate_instruction& division) {
  if (division.op != SERRATE_OP_FLOOR_DIVIDE || program.instructions[division.a].op != SERRATE_OP_INDEX) return false;
  const serrate_instruction& size = program.instructions[division.b];
  return size.op == SERRATE_OP_CONSTANT && sdk::from_word<int64_t>(size.immediate) >= kBlock;
}

}  // namespace

Code::Code(const Loops& loops, const serrate_program& program, const serrate_output* outputs, int smallest_tile)
    : loops_(loops), program_(program), stretches_(program), register_count_(program.instruction_count) {
  sdk::Plan plan(program);
  absorb_products(plan);
  share_registers(plan);
  skip_followed_values(plan);
  plan.assign_slots(program);
  home_counts_[static_cast<int>(Home::Kind::tile)] = plan.slot_count;
  uses_lists_ = plan.uses_lists && !stretches_.follows_lists();
  if (uses_lists_) add_step(loops.mark_lists, 0, {});
  for (int value = 0; value < program.instruction_count; ++value) {
    homes_[value] = {Home::Kind::tile, plan.slot[value]};
    if (!is_absorbed_[value] && !takes_no_step_[value]) translate(value, plan.bits_show[value]);
  }
  for (int r = 0; r < program.result_count; ++r) {
    const int value = program.results[r];
    deliver(value, outputs != nullptr ? outputs[r].dtype : program.instructions[value].type);
  }
  if (program.present != SERRATE_NO_VALUE) deliver(program.present, SERRATE_BOOL);

  int loaded_bytes = 0;
  for (const View& view : std::span(views_, view_count_)) loaded_bytes += view.item_size;
  const bool is_light = home_counts_[static_cast<int>(Home::Kind::tile)] <= kFewValues && loaded_bytes <= kNarrowLoads;
  tile_ = std::max(is_light ? 2 * kTile : kTile, smallest_tile);
  grain_ = std::clamp<int64_t>(std::bit_floor<uint64_t>(kTaskWork / (step_count_ + 1)), kLargestTile, kLightGrain);
  if (program.length < tile_) tile_ = std::max<int>(kBlock, std::bit_ceil<unsigned>(program.length));
}

void Code::suit_streaming() {
  const auto is_plain = [this](const View& view) {
    return view.ramp == SERRATE_NO_VALUE && view.length >= program_.length;
  };
  if (stretches_.has_cuts() || !std::all_of(views_, views_ + view_count_, is_plain)) return;
  if (step_count_ <= kShortProgram && !uses_lists_ && home_counts_[static_cast<int>(Home::Kind::located)] == 0) {
    tile_ = kStreamedTile;
    has_quick_tiles_ = true;
  }
}

// A product that only one sum reads is computed by that sum's step, until which its factors must live.
void Code::absorb_products(sdk::Plan& plan) {
  std::bitset<SERRATE_MAX_INSTRUCTIONS> was_read;
  for (int value = 0; value < program_.instruction_count; ++value) {
    const serrate_instruction& instruction = program_.instructions[value];
    for (int which = 0; which < sdk::operand_count(instruction.op); ++which) {
      const int side = sdk::operand(instruction, which);
      const serrate_instruction& product = program_.instructions[side];
      const bool is_only_reader = !was_read[side] && plan.last_use[side] == value;
      was_read[side] = true;
      if (!is_only_reader || product.op != SERRATE_OP_MULTIPLY || !is_float_sum(instruction)) continue;
      is_absorbed_[side] = true;
      for (const int factor : {product.a, product.b}) {
        plan.last_use[factor] = std::max(plan.last_use[factor], plan.last_use[side]);
      }
    }
  }
}

// A value that relabels another shares its register, which must live as long as either.
void Code::share_registers(sdk::Plan& plan) {
  for (int value = 0; value < program_.instruction_count; ++value) {
    const serrate_instruction& instruction = program_.instructions[value];
    // A level value has only a block, where a gather expects a tile of indexes.
    const bool shares = relabels(instruction) && stretches_.course(instruction.a) != Course::level;
    const int holder = holder_[value] = shares ? holder_[instruction.a] : value;
    plan.last_use[holder] = std::max(plan.last_use[holder], plan.last_use[value]);
    takes_no_step_[value] = holder != value;
  }
}

// Ramps and level values need a register only if a step reads them.
void Code::skip_followed_values(const sdk::Plan& plan) {
  std::bitset<SERRATE_MAX_INSTRUCTIONS> is_read;
  for (int value = program_.instruction_count - 1; value >= 0; --value) {
    const serrate_instruction& instruction = program_.instructions[value];
    const bool is_view = instruction.op == SERRATE_OP_GATHER && stretches_.course(instruction.a) == Course::ramp;
    if (stretches_.follows(value)) {
      takes_no_step_[value] = !is_read[value] && plan.last_use[value] < program_.instruction_count;
    } else if (!is_view && !finds_regular_list(program_, instruction)) {
      for (int k = 0; k < sdk::operand_count(instruction.op); ++k) is_read.set(sdk::operand(instruction, k));
    }
  }
}

void Code::translate(int value, bool bits_show) {
  const serrate_instruction& instruction = program_.instructions[value];
  if (stretches_.course(value) == Course::level) return make_block(value);
  if (stretches_.course(value) == Course::ramp) {
    add_step(loops_.ramp, value, {});
    return;
  }
  switch (instruction.op) {
    case SERRATE_OP_CONSTANT:
      return make_block(value);
    case SERRATE_OP_LIST:
      add_step(loops_.list, value, {});
      return;
    case SERRATE_OP_RANK:
      add_step(loops_.rank, value, {});
      return;
    case SERRATE_OP_LOAD:
      return translate_load(value, program_.inputs[instruction.immediate], SERRATE_NO_VALUE);
    case SERRATE_OP_GATHER: {
      const serrate_input& input = program_.inputs[instruction.immediate];
      if (stretches_.course(instruction.a) == Course::ramp) {
        const bool is_index = program_.instructions[instruction.a].op == SERRATE_OP_INDEX;
        return translate_load(value, input, is_index ? SERRATE_NO_VALUE : instruction.a);
      }
      const Gatherer gatherer = loops_.gather(input.dtype);
      const int located = locate(holder_[instruction.a], input.length, gatherer.uses_windows);
      if (is_fixed(value)) make_block(value);
      Step& step = add_step(gatherer.run, value, {instruction.a, located}, is_fixed(value));
      step.data = input.data;
      step.length = input.length;
      return;
    }
    default:
      break;
  }
  if (finds_regular_list(program_, instruction)) {
    add_step(loops_.regular_list, value, {}).length =
        sdk::from_word<int64_t>(program_.instructions[instruction.b].immediate);
    return;
  }
  if (is_float_sum(instruction) && (is_absorbed_[instruction.a] || is_absorbed_[instruction.b])) {
    return translate_sum_of_products(value, bits_show);
  }
  const StepFunction run = loops_.operation(instruction, bits_show);
  if (run == nullptr) throw std::invalid_argument("a program has an unknown operation, or one on the wrong type");
  const int count = sdk::operand_count(instruction.op);
  const int a = instruction.a;
  const int b = count > 1 ? instruction.b : a;
  const int c = count > 2 ? instruction.c : a;
  add_operation(run, value, {a, b, c});
}

void Code::translate_sum_of_products(int value, bool bits_show) {
  const auto term_of = [&](int side) -> std::tuple<Term, int, int> {
    if (!is_absorbed_[side]) return {Term::value, side, side};
    const serrate_instruction& product = program_.instructions[side];
    return {product.a == product.b ? Term::square : Term::product, product.a, product.b};
  };
  const serrate_instruction& sum = program_.instructions[value];
  const auto [left, a, b] = term_of(sum.a);
  const auto [right, c, d] = term_of(sum.b);
  add_operation(loops_.sum_of_products(sum, left, right, bits_show), value, {a, b, c, d});
}

void Code::add_operation(StepFunction run, int value, std::initializer_list<int> operands) {
  if (is_fixed(value)) make_block(value);
  add_step(run, value, operands, is_fixed(value));
}

void Code::make_block(int value) {
  homes_[value] = {Home::Kind::block, static_cast<std::uint16_t>(home_counts_[static_cast<int>(Home::Kind::block)]++)};
}

// A view is filled before the first step, so it cannot share its memory with other values as a step's result does.
void Code::translate_load(int value, const serrate_input& input, int ramp) {
  const bool in_place = input.dtype != SERRATE_BOOL && input.dtype == sdk::value_type(input.dtype);
  const int place = in_place ? value : add_register(Home::Kind::tile);
  if (in_place) homes_[value].number = home_counts_[static_cast<int>(Home::Kind::tile)]++;
  views_[view_count_++] = {static_cast<std::uint16_t>(place), static_cast<std::uint16_t>(sdk::item_size(input.dtype)),
                           static_cast<const std::byte*>(input.data), input.length, ramp};
  if (!in_place) add_step(loops_.widen(input.dtype), value, {place});
}

// Returns the register of the index's Located, which gathers from inputs of one length share.
int Code::locate(int index, int64_t length, bool uses_windows) {
  const bool is_list = program_.instructions[index].op == SERRATE_OP_LIST;
  const std::span<Step> steps(steps_, step_count_);
  const auto found = std::ranges::find_if(steps, [&](const Step& step) {
    return homes_[step.out].kind == Home::Kind::located && step.in[0] == index && step.length == length;
  });
  Step& step = found != steps.end() ? *found
                                    : add_step(is_list ? loops_.check_list_bounds : loops_.check_bounds,
                                               add_register(Home::Kind::located), {index}, is_fixed(index));
  step.length = length;
  if (uses_windows && (is_list || has_window_reader_[step.out])) {
    step.run = is_list ? loops_.find_list_windows : loops_.find_windows;
  }
  if (uses_windows) has_window_reader_.set(step.out);
  return step.out;
}

// Adds a result: a register that holds a whole tile of the value, in that dtype.
void Code::deliver(int value, int dtype) {
  const bool is_ready = dtype == program_.instructions[value].type && !is_block(value);
  const int place = is_ready ? holder_[value] : add_register(Home::Kind::tile);
  if (!is_ready) add_step(loops_.shorten(dtype), place, {value});
  result_sizes_[delivered_count_] = sdk::item_size(dtype);
  results_[delivered_count_++] = place;
}

int Code::add_register(Home::Kind kind) {
  homes_[register_count_] = {kind, static_cast<std::uint16_t>(home_counts_[static_cast<int>(kind)]++)};
  holder_[register_count_] = register_count_;
  return register_count_++;
}

Step& Code::add_step(StepFunction run, int out, std::initializer_list<int> in, bool once) {
  Step& step = once ? steps_[kMostSteps - ++constant_step_count_] : steps_[step_count_++];
  step = {.run = run, .out = static_cast<std::uint16_t>(out)};
  int which = 0;
  for (const int place : in) {
    step.in[which] = holder_[place];
    step.stride[which++] = is_block(place) ? 0 : kBlock;
  }
  return step;
}

}  // namespace serrate::cpu
