#include "interpreter/stretches.hpp"

#include <algorithm>
#include <serrate/sdk/plan.hpp>
#include <serrate/sdk/scalar.hpp>
#include <serrate/sdk/search.hpp>
#include <serrate/sdk/types.hpp>

namespace serrate::cpu {
namespace {

// How long stretches must be on average to repay entering them and filling up their last blocks: where they spare a
// gather, and where they spare only arithmetic.
constexpr int64_t kShortestWithGathers = 256;
constexpr int64_t kShortestWithout = 4096;

bool asks_for_lists(const serrate_instruction& step) {
  return step.op == SERRATE_OP_LIST || step.op == SERRATE_OP_RANK;
}

}  // namespace

Stretches::Stretches(const serrate_program& program) : program_(program) {
  find_courses(kShortestWithGathers);
  const auto is_spared = [this](const serrate_instruction& step) {
    return step.op == SERRATE_OP_GATHER && follows(step.a);
  };
  if (has_cuts() && std::none_of(program.instructions, program.instructions + program.instruction_count, is_spared)) {
    find_courses(kShortestWithout);
  }
}

void Stretches::find_courses(int64_t shortest) {
  cuts_.reset();
  cuts_left_ = program_.length / shortest;
  count_ = 0;
  const serrate_instruction* steps = program_.instructions;
  const auto first = std::find_if(steps, steps + program_.instruction_count, asks_for_lists) - steps;
  const bool is_one_list = program_.lists.offsets == nullptr;
  follows_lists_ =
      first < program_.instruction_count && (is_one_list || affords(static_cast<int>(first), program_.lists.count));
  rows_ = follows_lists_ ? program_.lists.count : 1;
  for (int value = 0; value < program_.instruction_count; ++value) {
    courses_[value] = find_course(value);
    if (follows(value)) followed_[count_++] = static_cast<std::uint8_t>(value);
  }
}

bool Stretches::affords(int value, int64_t cuts) {
  if (cuts > cuts_left_) return false;
  cuts_left_ -= cuts;
  cuts_.set(value);
  return true;
}

Course Stretches::find_course(int value) {
  using enum Course;
  const serrate_instruction& step = program_.instructions[value];
  if (step.op == SERRATE_OP_INDEX) return ramp;
  if (asks_for_lists(step)) return !follows_lists_ ? varies : step.op == SERRATE_OP_LIST ? level : ramp;
  if (step.op == SERRATE_OP_LOAD) return varies;
  int counts[4] = {};
  const int operands = sdk::operand_count(step.op);
  for (int which = 0; which < operands; ++which) ++counts[static_cast<int>(courses_[sdk::operand(step, which)])];
  const auto [varying, fixed_ones, levels, ramps] = counts;
  if (fixed_ones == operands) return fixed;
  if (varying != 0) return varies;
  if (step.op == SERRATE_OP_GATHER) return ramps == 0 ? level : varies;
  if (step.operand_type != SERRATE_INT64) return varies;

  const bool rises = courses_[step.a] == ramp;
  switch (step.op) {
    case SERRATE_OP_ADD:
      return ramps == 0 ? level : ramps == 1 ? ramp : varies;
    case SERRATE_OP_SUBTRACT:
      return ramps != 1 ? level : rises ? ramp : varies;
    case SERRATE_OP_SELECT:
      return ramps == 0 ? level : ramps == 2 ? ramp : varies;
    case SERRATE_OP_MULTIPLY:
    case SERRATE_OP_MINIMUM:
    case SERRATE_OP_MAXIMUM:
      return ramps == 0 ? level : varies;
    case SERRATE_OP_LESS:
    case SERRATE_OP_LESS_EQUAL:
      return ramps == 0 || (ramps == 1 && affords(value, rows_)) ? level : varies;
    case SERRATE_OP_FLOOR_DIVIDE:
    case SERRATE_OP_REMAINDER: {
      if (ramps == 0) return level;
      const serrate_instruction& divisor = program_.instructions[step.b];
      const int64_t size = divisor.op == SERRATE_OP_CONSTANT ? sdk::from_word<int64_t>(divisor.immediate) : 0;
      // A ramp that starts afresh in each row may reach one more multiple in each.
      const bool is_index = program_.instructions[step.a].op == SERRATE_OP_INDEX;
      const int64_t cuts = size > 0 ? program_.length / size + (is_index ? 1 : rows_) : INT64_MAX;
      if (!affords(value, cuts)) return varies;
      rows_ += cuts;
      return step.op == SERRATE_OP_REMAINDER ? ramp : level;
    }
    default:
      return varies;
  }
}

int64_t Stretches::enter(int64_t begin, int64_t list, uint64_t* words) const {
  namespace op = sdk::op;
  auto length = static_cast<uint64_t>(program_.length - begin);
  const auto shift_of = [&](int value) { return courses_[value] == Course::ramp ? begin : 0; };
  const auto first_of = [&](int value) { return static_cast<int64_t>(words[value] + shift_of(value)); };
  // The stretch ends once a ramp that starts at `first` has had the value `last`.
  const auto end_after = [&](int64_t first, int64_t last) {
    if (first <= last) length = std::min(length - 1, static_cast<uint64_t>(last) - first) + 1;
  };
  const auto first_word = [&](int value) -> uint64_t {
    const serrate_instruction& step = program_.instructions[value];
    if (step.op == SERRATE_OP_INDEX) return begin;
    if (asks_for_lists(step)) {
      end_after(begin, sdk::list_stop(program_.lists, list, program_.length) - 1);
      return step.op == SERRATE_OP_LIST ? list : begin - sdk::list_start(program_.lists, list);
    }
    const int64_t a = first_of(step.a);
    if (step.op == SERRATE_OP_GATHER) {
      const serrate_input& input = program_.inputs[step.immediate];
      return a >= 0 && a < input.length ? sdk::load_word(input.data, input.dtype, a) : 0;
    }
    const int64_t b = first_of(step.b);
    const bool rises = courses_[step.a] == Course::ramp;
    // A ramp that is compared or divided must not wrap around within the stretch.
    if (cuts_[value]) end_after(rises ? a : b, INT64_MAX);
    switch (step.op) {
      case SERRATE_OP_ADD:
        return sdk::apply<op::Add>(a, b);
      case SERRATE_OP_SUBTRACT:
        return sdk::apply<op::Subtract>(a, b);
      case SERRATE_OP_MULTIPLY:
        return sdk::apply<op::Multiply>(a, b);
      case SERRATE_OP_MINIMUM:
        return std::min(a, b);
      case SERRATE_OP_MAXIMUM:
        return std::max(a, b);
      case SERRATE_OP_SELECT:
        return words[step.c] != 0 ? a : b;
      case SERRATE_OP_LESS:
      case SERRATE_OP_LESS_EQUAL: {
        const auto [rising, bound] = rises ? std::pair(a, b) : std::pair(b, a);
        const bool changes_at_bound = rises == (step.op == SERRATE_OP_LESS);
        if (cuts_[value] && !changes_at_bound) end_after(rising, bound);
        if (cuts_[value] && changes_at_bound && rising < bound) end_after(rising, bound - 1);
        return step.op == SERRATE_OP_LESS ? a < b : a <= b;
      }
      default: {  // FLOOR_DIVIDE or REMAINDER.
        const int64_t rest = sdk::apply<op::Remainder>(a, b);
        if (cuts_[value]) end_after(rest, b - 1);
        return step.op == SERRATE_OP_REMAINDER ? rest : sdk::apply<op::FloorDivide>(a, b);
      }
    }
  };
  for (const int value : followed()) words[value] = first_word(value) - shift_of(value);
  return begin + static_cast<int64_t>(length);
}

}  // namespace serrate::cpu
