// Histograms. All sums are integers, so workers may fill tables of their own and add them up in any order.
#include <serrate/sdk/histogram.hpp>

#include "kernels.hpp"
#include "machine.hpp"

namespace serrate::cpu {
namespace {

// Consecutive items often share a slot. Counting them in separate copies keeps each from waiting for the last.
constexpr int64_t kCopies = 4;
// Up to here the copies fit the first-level cache.
constexpr int64_t kMostCopiedSlots = 512;
// Beyond 8 MiB for each worker, collisions are rare enough to add atomically to the output instead.
constexpr int64_t kLargestTable = 1 << 20;

void add_atomically(int64_t& sum, int64_t amount) { std::atomic_ref(sum).fetch_add(amount, std::memory_order_relaxed); }

// Calls add(word of the table, amount) for the items that have a slot.
template <class Add>
void accumulate(const int64_t* slots, const double* weights, int count, int64_t slot_count, const Add& add) {
  for (int i = 0; i < count; ++i) {
    if (slots[i] == slot_count) continue;
    if (weights == nullptr) {
      add(slots[i], 1);
    } else {
      sdk::add_weight(weights[i],
                      [&](int limb, int64_t amount) { add(slots[i] * SERRATE_WEIGHT_LIMBS + limb, amount); });
    }
  }
}

// Each copy of a table has one more slot, which takes the items that have none.
void count_in_copies(const int64_t* slots, int count, int64_t* table, int64_t stride) {
  int i = 0;
  for (; i + kLoadsAhead <= count; i += kLoadsAhead) {
    int64_t places[kLoadsAhead];
#pragma GCC unroll 8
    for (int k = 0; k < kLoadsAhead; ++k) places[k] = k % kCopies * stride + slots[i + k];
#pragma GCC unroll 8
    for (const int64_t place : places) ++table[place];
  }
  for (; i < count; ++i) ++table[slots[i]];
}

}  // namespace

void histogram(Context& context, const serrate_histogram_args& args) {
  const serrate_program& program = *args.program;
  const bool weighted = program.result_count == 2;
  const int64_t slot_count = args.bins + 2;
  const int64_t words = slot_count * (weighted ? SERRATE_WEIGHT_LIMBS : 1);
  std::fill_n(args.output, words, 0);

  const Code code(context.loops, program);
  const bool has_tables = words <= std::min(kLargestTable, program.length);
  const bool contended = context.splits(program.length, code.grain());
  const int64_t copies = !has_tables ? 0 : !weighted && slot_count <= kMostCopiedSlots ? kCopies : 1;
  context.share(program.length, code.grain(), [&](Tasks& tasks) {
    Machine machine(code, context.pool);
    const Scratch<int64_t> table(context.pool, copies * (words + 1));
    std::fill_n(table.data(), copies * (words + 1), 0);
    int64_t* sums = has_tables ? table.data() : args.output;
    while (const auto task = tasks.next()) {
      for_each_tile(*task, code.tile(), [&](int64_t begin, int count) {
        machine.run(begin, count);
        const Run run = machine.values(count);
        auto* slots = static_cast<int64_t*>(run.scratch);
        const auto* weights = weighted ? static_cast<const double*>(machine.result(1)) : nullptr;
        context.loops.find_slots(args, result_type(program), run, slots);
        if (has_tables && !weighted) {
          count_in_copies(slots, count, sums, copies > 1 ? words + 1 : 0);
        } else if (has_tables || !contended) {
          accumulate(slots, weights, count, slot_count, [sums](int64_t at, int64_t amount) { sums[at] += amount; });
        } else {
          accumulate(slots, weights, count, slot_count,
                     [sums](int64_t at, int64_t amount) { add_atomically(sums[at], amount); });
        }
      });
    }
    for (int64_t copy = 0; copy < copies; ++copy) {
      for (int64_t at = 0; at < words; ++at) {
        if (const int64_t sum = table[copy * (words + 1) + at]; sum != 0) add_atomically(args.output[at], sum);
      }
    }
  });
}

}  // namespace serrate::cpu
