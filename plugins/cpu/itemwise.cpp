// The kernels whose items are independent: map, scatter and search.
#include <serrate/sdk/search.hpp>
#include <serrate/sdk/types.hpp>

#include "interpreter/machine.hpp"
#include "kernels.hpp"
#include "lists.hpp"

namespace serrate::cpu {
namespace {

// Enough for the loads of one step to overlap, and few enough to stay in the first-level cache.
constexpr int kSearchesAtOnce = 128;

// One step of sdk::bisect() for each needle, with no branch to mispredict. An empty range stays as it is.
template <bool Right>
void halve(const int64_t* sorted, const int64_t* needles, Range* ranges, int count) {
  for (int i = 0; i < count; ++i) {
    const auto [low, high] = ranges[i];
    const int64_t is_open = (low - high) >> 63;
    const int64_t middle = (low + high) >> 1;
    const int64_t probe = sorted[middle & is_open];
    const int64_t is_beyond = is_open & -static_cast<int64_t>(Right ? probe <= needles[i] : probe < needles[i]);
    ranges[i] = {low + ((middle + 1 - low) & is_beyond), middle + ((high - middle) & is_beyond)};
  }
}

}  // namespace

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
      bytes < kLeastStreamedBytes ? machine.run_into(args.outputs, *task) : machine.stream_into(args.outputs, *task);
    }
  });
}

void scatter(Context& context, const serrate_scatter_args& args) {
  context.for_each(args.length, kLightGrain, [given = args](Range task) {
    const auto put = [output = given.output, length = given.output_length](int64_t position, int64_t value) {
      if (position >= 0 && position < length) output[position] = value;
    };
    const int64_t* positions = given.positions;
    const int64_t* values = given.values;
    int64_t i = task.begin;
    for (; i + kLoadsAhead <= task.end; i += kLoadsAhead) {
      int64_t places[kLoadsAhead];
#pragma GCC unroll 8
      for (int k = 0; k < kLoadsAhead; ++k) places[k] = positions[i + k];
#pragma GCC unroll 8
      for (int k = 0; k < kLoadsAhead; ++k) put(places[k], values[i + k]);
    }
    for (; i < task.end; ++i) put(positions[i], values[i]);
  });
}

void search(Context& context, const serrate_search_args& args) {
  // A search takes about as long as ten light items.
  constexpr int64_t kGrain = kLightGrain / 8;
  const Lists haystacks(args.sorted_lists, args.sorted_length);
  const Lists needles(args.needle_lists, args.needle_length);
  context.for_each(args.needle_length, kGrain, [&](Range task) {
    int64_t list = sdk::list_of(args.needle_lists, task.begin);
    for_each_tile(task, kSearchesAtOnce, [&](int64_t begin, int count) {
      Range ranges[kSearchesAtOnce];
      int64_t longest = 0;
      for (int i = 0; i < count;) {
        while (needles.offsets[list + 1] <= begin + i) ++list;
        const Range haystack = haystacks.items(list);
        longest = std::max(longest, haystack.size());
        for (const int64_t stop = std::min<int64_t>(count, needles.offsets[list + 1] - begin); i < stop; ++i) {
          ranges[i] = haystack;
          args.output[begin + i] = -haystack.begin;
        }
      }
      const auto halve_all = args.right != 0 ? halve<true> : halve<false>;
      for (; longest > 0; longest /= 2) halve_all(args.sorted, args.needles + begin, ranges, count);
      for (int i = 0; i < count; ++i) args.output[begin + i] += ranges[i].begin;
    });
  });
}

}  // namespace serrate::cpu
