// Prefix sums.
#include <serrate/sdk/fold.hpp>

#include "interpreter/machine.hpp"
#include "kernels.hpp"
#include "ledger.hpp"
#include "lists.hpp"

namespace serrate::cpu {
namespace {

// Counts to offsets, in one pass. A task that starts before its carry is known adds it after the worker's next
// task, by when the others have finished and its own items are still in cache.
void scan_all_integers(Context& context, const serrate_program& program, uint64_t* output) {
  const Code code(context.loops, program);
  Ledger ledger(context, program.length, code.grain());
  context.share(program.length, code.grain(), [&](Tasks& tasks) {
    Machine machine(code, context.pool);
    Ledger::Reader earlier(ledger);
    std::optional<Range> owed;
    const auto settle = [&] {
      if (!owed) return;
      const uint64_t carry = earlier.wait(*owed);
      std::for_each(output + owed->begin, output + owed->end, [=](uint64_t& sum) { sum += carry; });
    };
    while (const auto task = tasks.next()) {
      const std::optional<uint64_t> known = owed ? std::nullopt : earlier.peek(*task);
      uint64_t total = known.value_or(0);
      for_each_tile(*task, code.tile(), [&](int64_t begin, int count) {
        machine.run(begin, count);
        const auto* values = static_cast<const uint64_t*>(machine.result());
        uint64_t running = total;
#pragma GCC unroll 8
        for (int i = 0; i < count; ++i) output[begin + i] = running += values[i];
        total = running;
      });
      ledger.post(*task, total - known.value_or(0));
      settle();
      owed = known ? std::nullopt : task;
    }
    settle();
  });
}

template <class T>
T scan_block(T* items, int64_t count) {
  T total = 0;
  for (int64_t i = 0; i < count; ++i) {
    total += items[i];
    items[i] = sdk::settle(total);
  }
  return total;
}

// The rule of fold.hpp, in place.
template <class T>
void scan_list(Context& context, T* items, int64_t length, bool shared) {
  constexpr int64_t kSize = sdk::kScanBlock;
  if (length <= kSize) {
    scan_block(items, length);
    return;
  }
  const int64_t blocks = divide_up(length, kSize);
  const int64_t grain = shared ? kLightGrain / kSize : blocks;
  const Scratch<T> totals(context.pool, blocks);
  context.for_each(blocks, grain, [&](Range task) {
    for (int64_t block = task.begin; block < task.end; ++block) {
      totals[block] = scan_block(items + block * kSize, std::min(kSize, length - block * kSize));
    }
  });
  scan_list(context, totals.data(), blocks, shared);
  context.for_each(blocks, grain, [&](Range task) {
    for (int64_t block = std::max<int64_t>(task.begin, 1); block < task.end; ++block) {
      const T carry = totals[block - 1];
      const int64_t stop = std::min(length, (block + 1) * kSize);
      for (int64_t i = block * kSize; i < stop; ++i) items[i] = sdk::settle(carry + items[i]);
    }
  });
}

template <class T>
void scan_lists(Context& context, const serrate_scan_args& args) {
  const serrate_output output{args.output, result_type(*args.program)};
  map(context, {sizeof(serrate_map_args), args.program, &output});
  T* items = static_cast<T*>(args.output);
  const Lists lists(args.lists, args.program->length);
  Giants giants(context, lists);
  context.for_each(lists.work(), kLightGrain, [&](Range task) {
    const Range own = lists.starting_in(task);
    for (int64_t list = own.begin; list < own.end; ++list) {
      const Range range = lists.items(list);
      if (!giants.set_aside(list, range.size())) scan_list(context, items + range.begin, range.size(), false);
    }
  });
  for (const int64_t list : giants.lists())
    scan_list(context, items + lists.offsets[list], lists.items(list).size(), true);
}

}  // namespace

void scan(Context& context, const serrate_scan_args& args) {
  const int type = result_type(*args.program);
  if (type == SERRATE_FLOAT32) return scan_lists<float>(context, args);
  if (type == SERRATE_FLOAT64) return scan_lists<double>(context, args);
  if (args.lists.offsets != nullptr) return scan_lists<uint64_t>(context, args);
  auto* output = static_cast<uint64_t*>(args.output);
  if (args.leading_zero != 0) *output++ = 0;
  scan_all_integers(context, *args.program, output);
}

}  // namespace serrate::cpu
