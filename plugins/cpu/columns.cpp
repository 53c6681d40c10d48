// Taken list by list, each column would read one item from every cache line. So the program is rewritten to run over
// the items as they are stored, and each row is taken into a row of results.
//
// The rows are cut into bands, and each band's rows are dealt out to lanes. For a sum, a band is a chunk of fold.hpp.
#include "columns.hpp"

#include <array>
#include <serrate/sdk/fold.hpp>
#include <vector>

#include "interpreter/machine.hpp"
#include "partials.hpp"

namespace serrate::cpu {
namespace {

// With fewer items, all are in the first-level cache anyway.
constexpr int64_t kLeastItems = 4096;
// The items read in one go: enough to hide the prefetches that overshoot, and their results stay in the cache.
constexpr int64_t kLongestStretch = 4096;
// A tile here costs a few calls more than in other kernels, and its program is short.
constexpr int kRowTile = 1024;

// The value RANK * columns + LIST, or SERRATE_NO_VALUE.
int find_stored_position(const serrate_program& program, int64_t columns) {
  const serrate_instruction* steps = program.instructions;
  for (int value = 0; value < program.instruction_count; ++value) {
    const serrate_instruction& sum = steps[value];
    if (sum.op != SERRATE_OP_ADD || steps[sum.b].op != SERRATE_OP_LIST) continue;
    const serrate_instruction& product = steps[sum.a];
    if (product.op == SERRATE_OP_MULTIPLY && steps[product.a].op == SERRATE_OP_RANK &&
        steps[product.b].op == SERRATE_OP_CONSTANT && steps[product.b].immediate == sdk::to_word(columns)) {
      return value;
    }
  }
  return SERRATE_NO_VALUE;
}

// The same program, whose item i is the one that had i as its stored position.
class ByRows {
 public:
  ByRows(const serrate_program& given, int position, int64_t columns)
      : program(given), given_(given), columns_(columns) {
    renumbered_.fill(SERRATE_NO_VALUE);
    index_ = renumbered_[position] = add_integer({.op = SERRATE_OP_INDEX});
    result_ = rewrite(given.results[0]);
    if (given.present != SERRATE_NO_VALUE) program.present = rewrite(given.present);
    program.results = &result_;
    program.instructions = steps_.data();
    program.instruction_count = static_cast<std::int32_t>(steps_.size());
    is_possible &= steps_.size() <= SERRATE_MAX_INSTRUCTIONS;
  }
  ByRows(const ByRows&) = delete;
  ByRows& operator=(const ByRows&) = delete;

  serrate_program program;
  /// False if the program also reads its items in the lists' order.
  bool is_possible = true;

 private:
  std::uint8_t add_integer(serrate_instruction step) {
    step.type = step.operand_type = SERRATE_INT64;
    return add(step);
  }

  std::uint8_t add(const serrate_instruction& step) {
    steps_.push_back(step);
    return static_cast<std::uint8_t>(steps_.size() - 1);
  }

  std::uint8_t rewrite(int value) {
    if (renumbered_[value] == SERRATE_NO_VALUE) renumbered_[value] = translate(given_.instructions[value]);
    return static_cast<std::uint8_t>(renumbered_[value]);
  }

  std::uint8_t translate(serrate_instruction step) {
    is_possible &= step.op != SERRATE_OP_LOAD && step.op != SERRATE_OP_INDEX;
    if (step.op == SERRATE_OP_LIST || step.op == SERRATE_OP_RANK) {
      const std::uint8_t op = step.op == SERRATE_OP_LIST ? SERRATE_OP_REMAINDER : SERRATE_OP_FLOOR_DIVIDE;
      return add_integer(
          {.op = op, .a = index_, .b = add_integer({.op = SERRATE_OP_CONSTANT, .immediate = sdk::to_word(columns_)})});
    }
    const std::array operands{&step.a, &step.b, &step.c};
    for (int which = 0; which < sdk::operand_count(step.op); ++which) *operands[which] = rewrite(*operands[which]);
    if (step.op == SERRATE_OP_GATHER && step.a == index_ && given_.inputs[step.immediate].length >= given_.length) {
      step = {.op = SERRATE_OP_LOAD, .type = step.type, .operand_type = step.type, .immediate = step.immediate};
    }
    return add(step);
  }

  const serrate_program& given_;
  int64_t columns_;
  std::array<int, SERRATE_MAX_INSTRUCTIONS> renumbered_;
  std::vector<serrate_instruction> steps_;
  std::uint8_t index_;
  std::int32_t result_;
};

class Columns {
 public:
  Columns(Context& context, const serrate_reduce_args& args, const serrate_program& by_rows)
      : context_(context),
        args_(args),
        code_(context.loops, by_rows, nullptr, kRowTile),
        reducer_(context.loops.reducer(args.reducer, result_type(by_rows))),
        join_(choose_join(args)),
        is_fold_(args.reducer < SERRATE_REDUCE_MIN),
        columns_(args.lists.count),
        rows_(by_rows.length / columns_),
        // An extreme has no order to keep, so it has lanes only to fill a tile.
        lanes_(!is_fold_                 ? std::min(divide_up(kRowTile, columns_), rows_)
               : rows_ > sdk::kShortList ? sdk::kFoldLanes
                                         : 1),
        band_rows_(is_fold_ ? sdk::kFoldChunk : lanes_ * sdk::kFoldChunk),
        bands_(divide_up(rows_, band_rows_)),
        has_parts_(bands_ > 1 || (!is_fold_ && lanes_ > 1)),
        parts_(context.pool, has_parts_ ? bands_ * columns_ : 0) {}

  void run() {
    const int64_t width = std::min(columns_, bands_ < context_.threads ? kRowTile : kLongestStretch);
    const int64_t strips = divide_up(columns_, width);
    const int64_t grain = divide_up(code_.grain(), width * std::min(band_rows_, rows_));
    context_.share(bands_ * strips, grain, [&](Tasks& tasks) {
      Machine machine(code_, context_.pool);
      const Scratch<uint64_t> values(context_.pool, lanes_ * width);
      const Scratch<std::int32_t> steps(context_.pool, is_fold_ ? 0 : lanes_ * width);
      while (const auto task = tasks.next()) {
        for (int64_t part = task->begin; part < task->end; ++part) {
          const int64_t first = part % strips * width;
          reduce_band(machine, part / strips, {first, std::min(first + width, columns_)},
                      reinterpret_cast<std::byte*>(values.data()), steps.data());
        }
      }
    });
    context_.for_each(has_parts_ ? columns_ : 0, divide_up(kLightGrain, bands_), [&](Range task) {
      for (int64_t column = task.begin; column < task.end; ++column) {
        const auto part = [&](Range band) { return parts_[band.begin / band_rows_ * columns_ + column]; };
        write_result(args_, column, join_({0, rows_}, band_rows_, std::ref(part)));
      }
    });
  }

 private:
  // `values` and `steps` have room for a strip of results in each lane.
  void reduce_band(Machine& machine, int64_t band, Range strip, std::byte* values, std::int32_t* steps) const {
    const Range rows{band * band_rows_, std::min((band + 1) * band_rows_, rows_)};
    const int type = result_type(*args_.program);
    const int64_t item_size = sdk::item_size(type);
    const int64_t width = strip.size();
    int64_t lanes = std::min(lanes_, rows.size());
    // Whole rows lie end to end, as their lanes do.
    const int64_t at_once = width == columns_ ? divide_up(kLongestStretch, width) : 1;
    for (int64_t lane = 0; lane < lanes; lane += at_once) {
      std::int32_t step = 0;
      for (int64_t row = rows.begin + lane; row < rows.end; row += lanes_, ++step) {
        const int64_t last_row = row + std::min({at_once, lanes - lane, rows.end - row}) - 1;
        const Range items{row * columns_ + strip.begin, last_row * columns_ + strip.end};
        machine.for_each_piece(items, [&](int64_t begin, int count) {
          const int64_t place = lane * width + begin - items.begin;
          machine.run(begin, count);
          reducer_.across(machine.values(count), values + place * item_size, is_fold_ ? steps : steps + place, step);
        });
      }
    }
    for (int64_t half = lanes_ / 2; is_fold_ && half > 0; half /= 2) {
      if (lanes <= half) continue;
      const auto count = static_cast<int>((lanes - half) * width);
      reducer_.across({values + half * width * item_size, nullptr, count, nullptr}, values, steps, 1);
      lanes = half;
    }
    if (!has_parts_) return write_strip(strip, values, steps);
    for (int64_t k = 0; k < width; ++k) {
      const auto part = [&](Range lane) {
        const int64_t place = lane.begin * width + k;
        return Partial{sdk::load_word(values, type, place), is_fold_ ? 0 : steps[place] * lanes_};
      };
      parts_[band * columns_ + strip.begin + k] = lanes == 1 ? part({0, 1}) : join_({0, lanes}, 1, std::ref(part));
    }
  }

  // For results that need no joining, whose steps are their ranks.
  void write_strip(Range strip, const std::byte* values, const std::int32_t* steps) const {
    if (gives_rank(args_)) {
      std::copy_n(steps, strip.size(), static_cast<int64_t*>(args_.output) + strip.begin);
    } else {
      const int64_t item_size = sdk::item_size(output_type(args_));
      std::copy_n(values, strip.size() * item_size, static_cast<std::byte*>(args_.output) + strip.begin * item_size);
    }
    if (args_.found == nullptr) return;
    std::transform(steps, steps + strip.size(), args_.found + strip.begin, [](std::int32_t step) { return step >= 0; });
  }

  Context& context_;
  const serrate_reduce_args& args_;
  Code code_;
  Reducer reducer_;
  Join join_;
  bool is_fold_;
  int64_t columns_, rows_, lanes_, band_rows_, bands_;
  /// Whether each column has partial results to join: those of several bands, or of several lanes of an extreme.
  bool has_parts_;
  Scratch<Partial> parts_;
};

}  // namespace

bool reduce_columns(Context& context, const serrate_reduce_args& args) {
  const serrate_program& program = *args.program;
  const auto [offsets, columns] = args.lists;
  if (program.length < kLeastItems || offsets == nullptr) return false;
  if (offsets != program.lists.offsets || columns != program.lists.count) return false;
  const int position = find_stored_position(program, columns);
  const auto differs = [rows = offsets[1]](int64_t start, int64_t stop) { return stop - start != rows; };
  const int64_t* end = offsets + columns + 1;
  if (position == SERRATE_NO_VALUE || std::adjacent_find(offsets, end, differs) != end) return false;
  const ByRows by_rows(program, position, columns);
  if (by_rows.is_possible) Columns(context, args, by_rows.program).run();
  return by_rows.is_possible;
}

}  // namespace serrate::cpu
