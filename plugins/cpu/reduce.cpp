// Reductions. A tile holds as many whole lists as fit. A longer list is cut into tiles and a giant one into tasks, both
// aligned runs of 2^k chunks, which fold.hpp makes subtrees of its sum.
#include <bit>
#include <cstring>
#include <serrate/sdk/fold.hpp>

#include "columns.hpp"
#include "counting.hpp"
#include "interpreter/machine.hpp"
#include "lists.hpp"
#include "partials.hpp"

namespace serrate::cpu {
namespace {

constexpr int kSmallestTile = std::bit_ceil<unsigned>(std::max(sdk::kFoldChunk, sdk::kShortList));
static_assert(kSmallestTile <= kLargestTile && std::has_single_bit<unsigned>(sdk::kFoldChunk));

// A large call has longer tasks, which hold enough long lists to take them side by side.
constexpr int64_t kTasksPerThread = 64;
constexpr int64_t kMostMergedTasks = 16;

class Reduction {
 public:
  Reduction(Context& context, const serrate_reduce_args& args)
      : context_(context),
        args_(args),
        flags_(counted_flags(args)),
        code_(context.loops, flags_ ? *flags_ : *args.program, nullptr, kSmallestTile),
        lists_(args.lists, args.program->length),
        reducer_(flags_ ? kFlagCounter : context.loops.reducer(args.reducer, result_type(*args.program))),
        join_(choose_join(args)),
        dtype_(output_type(args)) {}

  void run() {
    Giants giants(context_, lists_);
    const bool only_giant = lists_.count == 1 && giants.set_aside(0, args_.program->length);
    const int64_t merged = lists_.work() / (code_.grain() * context_.threads * kTasksPerThread);
    const int64_t grain = code_.grain() * std::clamp<int64_t>(merged, 1, kMostMergedTasks);
    context_.share(only_giant ? 0 : lists_.work(), grain, [&](Tasks& tasks) {
      Machine machine(code_, context_.pool);
      while (const auto task = tasks.next()) reduce_lists(machine, lists_.starting_in(*task), giants);
    });
    for (const int64_t list : giants.lists()) write_result(args_, list, reduce_giant(lists_.items(list)));
  }

 private:
  // For lists that the machine's tile holds whole.
  void write_found(const Machine& machine, Range own) const {
    const auto compare_neighbours = [this](const int64_t* before, Range lists) {
      std::uint8_t* __restrict found = args_.found + lists.begin;
      for (int64_t k = 0; k < lists.size(); ++k) found[k] = static_cast<uint64_t>(before[k] - before[k + 1]) >> 63;
    };
    const int64_t* offsets = lists_.offsets;
    const auto count = static_cast<int>(offsets[own.end] - offsets[own.begin]);
    if (machine.present() == nullptr || count == 0) return compare_neighbours(offsets + own.begin, own);
    Selection selection;
    context_.loops.select(machine.present(), count, selection);
    for_each_tile(own, kLargestTile, [&](int64_t first, int list_count) {
      int64_t before[kLargestTile + 1];
      context_.loops.count_before(selection, offsets[own.begin], offsets + first, list_count + 1, 0, before);
      compare_neighbours(before, {first, first + list_count});
    });
  }

  // The search for a tile's last list jumps about, and would wait for memory at each jump. So this asks for the
  // offsets of the third tile from `next`, supposing that each has `count` lists. GCC drops a call that only
  // prefetches.
  [[gnu::always_inline]] void prefetch_lists(int64_t next, int64_t count) const {
    constexpr int64_t kOffsetsInLine = 8;
    const int64_t step = std::min<int64_t>(count, code_.tile());
    const int64_t stop = std::min(next + 3 * step, lists_.count);
    for (int64_t list = next + 2 * step; list < stop; list += kOffsetsInLine) __builtin_prefetch(lists_.offsets + list);
  }

  void reduce_lists(Machine& machine, Range own, Giants& giants) const {
    const int64_t* offsets = lists_.offsets;
    for (int64_t list = own.begin; list < own.end;) {
      const int64_t stop = advance(offsets, list, own.end, offsets[list] + code_.tile());
      if (stop == list && own.end - list >= kStreams && reduce_side_by_side(list)) {
        list += kStreams;
        continue;
      }
      if (stop == list) {
        const Range items = lists_.items(list);
        if (!giants.set_aside(list, items.size())) write_result(args_, list, reduce_long(machine, items));
        ++list;
        continue;
      }
      prefetch_lists(stop, stop - list);
      const auto count = static_cast<int>(offsets[stop] - offsets[list]);
      if (count > 0) machine.run(offsets[list], count);
      reducer_.lists(machine.values(count), offsets + list, stop - list,
                     static_cast<std::byte*>(args_.output) + list * sdk::item_size(dtype_));
      if (args_.found != nullptr) write_found(machine, {list, stop});
      list = stop;
    }
  }

  // The array that the program merely loads, if it does and the loops may read past these items.
  const std::byte* plain_input(Range items) const {
    const serrate_program& program = *args_.program;
    const serrate_instruction& step = program.instructions[program.results[0]];
    if (step.op != SERRATE_OP_LOAD || program.present != SERRATE_NO_VALUE) return nullptr;
    const serrate_input& input = program.inputs[step.immediate];
    const bool fits = input.dtype == step.type && items.end + kBlock + kOverhang <= input.length;
    return fits ? static_cast<const std::byte*>(input.data) : nullptr;
  }

  // Returns whether the kStreams lists from `first` were fit for that.
  bool reduce_side_by_side(int64_t first) const {
    const std::byte* input = plain_input(lists_.items(first + kStreams - 1));
    if (input == nullptr || reducer_.pieces == nullptr) return false;
    Run runs[kStreams];
    for (int k = 0; k < kStreams; ++k) {
      const Range items = lists_.items(first + k);
      if (items.size() <= kSmallestTile || items.size() > kLongestPiece) return false;
      runs[k] = {input + items.begin * sdk::item_size(dtype_), nullptr, static_cast<int>(items.size()), nullptr};
    }
    Partial results[kStreams];
    reducer_.pieces(runs, results);
    for (int k = 0; k < kStreams; ++k) write_result(args_, first + k, results[k]);
    return true;
  }

  Partial reduce_long(Machine& machine, Range items) const {
    if (const std::byte* input = plain_input(items)) {
      return join_(items, kLongestPiece, [this, input](Range piece) {
        const std::byte* first = input + piece.begin * sdk::item_size(result_type(*args_.program));
        return reducer_.piece({first, nullptr, static_cast<int>(piece.size()), nullptr});
      });
    }
    return join_(items, code_.tile(), [this, &machine](Range tile) {
      const auto count = static_cast<int>(tile.size());
      machine.run(tile.begin, count);
      // A check flags nothing in almost every tile.
      if (args_.reducer >= SERRATE_REDUCE_MIN && machine.present() != nullptr &&
          std::memchr(machine.present(), 1, count) == nullptr) {
        return Partial{0, -1};
      }
      return reducer_.piece(machine.values(count));
    });
  }

  Partial reduce_giant(Range items) const {
    const int64_t grain = code_.grain();
    const Scratch<Partial> parts(context_.pool, divide_up(items.size(), grain));
    context_.share(items.size(), grain, [&](Tasks& tasks) {
      Machine machine(code_, context_.pool);
      while (const auto task = tasks.next()) {
        parts[task->begin / grain] = reduce_long(machine, {items.begin + task->begin, items.begin + task->end});
      }
    });
    return join_({0, items.size()}, grain, [&](Range part) { return parts[part.begin / grain]; });
  }

  Context& context_;
  const serrate_reduce_args& args_;
  std::optional<serrate_program> flags_;
  Code code_;
  Lists lists_;
  Reducer reducer_;
  Join join_;
  int dtype_;
};

// Its order is strictly left to right, so a list is never shared.
template <class T>
void multiply_complex(Context& context, const serrate_reduce_args& args) {
  const Code code(context.loops, *args.program);
  const Lists lists(args.lists, args.program->length);
  context.share(lists.work(), code.grain(), [&](Tasks& tasks) {
    Machine machine(code, context.pool);
    while (const auto task = tasks.next()) {
      const Range own = lists.starting_in(*task);
      Range tile{0, 0};
      for (int64_t list = own.begin; list < own.end; ++list) {
        sdk::ComplexProduct<T> product;
        for (int64_t i = lists.offsets[list]; i < lists.offsets[list + 1]; ++i) {
          if (i >= tile.end) {
            context.cancellation.check();
            tile = {i, std::min(i + code.tile(), lists.offsets[own.end])};
            machine.run(i, static_cast<int>(tile.size()));
          }
          const int64_t at = i - tile.begin;
          if (machine.present() != nullptr && machine.present()[at] == 0) continue;
          product.multiply(static_cast<const T*>(machine.result(0))[at], static_cast<const T*>(machine.result(1))[at]);
        }
        static_cast<T*>(args.output)[list] = product.real;
        static_cast<T*>(args.imaginary)[list] = product.imaginary;
      }
    }
  });
}

}  // namespace

void reduce(Context& context, const serrate_reduce_args& args) {
  const int type = result_type(*args.program);
  if (args.reducer == SERRATE_REDUCE_COMPLEX_PRODUCT) {
    return type == SERRATE_FLOAT32 ? multiply_complex<float>(context, args) : multiply_complex<double>(context, args);
  }
  if (!reduce_columns(context, args)) Reduction(context, args).run();
}

}  // namespace serrate::cpu
