// The kernels whose items are independent: map, scatter and search.
#include <serrate/sdk/search.hpp>
#include <serrate/sdk/types.hpp>

#include "kernels.hpp"
#include "lists.hpp"
#include "machine.hpp"

namespace serrate::cpu {

void map(Context& context, const serrate_map_args& args) {
  // A smaller output may still be in the cache when the next kernel reads it.
  constexpr int64_t kLeastStreamedBytes = 32 << 20;
  const serrate_program& program = *args.program;
  Code code(context.loops, program, args.outputs);
  int64_t bytes = 0;
  for (int r = 0; r < program.result_count; ++r) bytes += program.length * sdk::item_size(args.outputs[r].dtype);
  if (bytes >= kLeastStreamedBytes) code.suit_streaming();
  context.share(program.length, code.grain(), [&](Tasks& tasks) {
    Machine machine(code, context.pool);
    while (const auto task = tasks.next()) {
      if (bytes < kLeastStreamedBytes) {
        for_each_tile(*task, code.tile(),
                      [&](int64_t begin, int count) { machine.run_into(args.outputs, begin, count); });
      } else {
        machine.stream_into(args.outputs, *task);
      }
    }
  });
}

void scatter(Context& context, const serrate_scatter_args& args) {
  context.for_each(args.length, kLightGrain, [given = args](Range task) {
    for (int64_t i = task.begin; i < task.end; ++i) {
      const int64_t position = given.positions[i];
      if (position >= 0 && position < given.output_length) given.output[position] = given.values[i];
    }
  });
}

void search(Context& context, const serrate_search_args& args) {
  // A search takes about as long as ten light items.
  constexpr int64_t kGrain = kLightGrain / 8;
  const Lists haystacks(args.sorted_lists, args.sorted_length);
  const Lists needles(args.needle_lists, args.needle_length);
  context.for_each(args.needle_length, kGrain, [&](Range task) {
    for (int64_t i = task.begin, list = sdk::list_of(args.needle_lists, i); i < task.end; ++list) {
      const Range haystack = haystacks.items(list);
      for (const int64_t stop = std::min(task.end, needles.offsets[list + 1]); i < stop; ++i) {
        args.output[i] = sdk::bisect(args.sorted + haystack.begin, haystack.size(), args.needles[i], args.right != 0);
      }
    }
  });
}

}  // namespace serrate::cpu
