// Histograms. Teams count small ones in their scratch memory; others take integer atomics on a few copies of the table.
#include <algorithm>
#include <serrate/sdk/histogram.hpp>

#include "columns.hpp"
#include "kernels.hpp"

namespace serrate::kokkos {
namespace {

using Counter = unsigned long long;  // The type of a device's own 64-bit atomics.
using Teams = Kokkos::TeamPolicy<Execution>;

// 16 KiB of scratch memory, which every space has.
constexpr int64_t kMostTeamSlots = 4096;
constexpr int kTeamThreads = kOnHost ? 1 : 256;
// Enough that adding a team's counts to the output costs little.
constexpr int64_t kTeamItems = 1 << 14;
// One for each thread of a large host.
constexpr int64_t kMostCopies = 128;
// Copies are padded to whole cache lines.
constexpr int64_t kWordsPerLine = 8;

struct Samples {
  const void* values;
  const sdk::Bool* present;
  int type;
  sdk::UniformBins bins;

  KOKKOS_INLINE_FUNCTION bool counts(int64_t item, int64_t slot) const {
    return (present == nullptr || present[item] != 0) & (slot >= 0) & (slot < bins.count + 2);
  }
  KOKKOS_INLINE_FUNCTION int64_t slot(int64_t item) const {
    if (type == SERRATE_INT64) return static_cast<const int64_t*>(values)[item];
    return bins.slot(type == SERRATE_FLOAT32 ? static_cast<const float*>(values)[item]
                                             : static_cast<const double*>(values)[item]);
  }
};

template <bool OnHost>
struct TeamCounter {
  serrate_histogram_args args;
  Samples samples;
  int64_t length;
  const HostLoops* loops;

  KOKKOS_INLINE_FUNCTION void operator()(const Teams::member_type& team) const {
    const auto slot_count = static_cast<int>(args.bins + 2);
    auto* table = static_cast<unsigned*>(team.team_shmem().get_shmem(slot_count * sizeof(unsigned)));
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, slot_count), [&](int slot) { table[slot] = 0; });
    team.team_barrier();
    const int64_t begin = team.league_rank() * kTeamItems;
    const int64_t end = lesser(begin + kTeamItems, length);
    if constexpr (OnHost) {
      count_alone(table, begin, end);
    } else {
      for (int64_t item = begin + team.team_rank(); item < end; item += kTeamThreads) {
        const int64_t slot = samples.slot(item);
        if (samples.counts(item, slot)) Kokkos::atomic_add(table + slot, 1U);
      }
    }
    team.team_barrier();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, slot_count), [&](int slot) {
      if (table[slot] != 0) Kokkos::atomic_add(reinterpret_cast<Counter*>(args.output) + slot, Counter{table[slot]});
    });
  }

  void count_alone(unsigned* table, int64_t begin, int64_t end) const {
    const sdk::DefaultFloatMode mode;
    const Samples local = samples;
    const auto add = [&](int64_t item, int64_t slot) {
      const bool counts = local.counts(item, slot);
      table[slot & -int64_t{counts}] += counts ? 1 : 0;
    };
    for (; local.type == SERRATE_INT64 && begin < end; ++begin) add(begin, local.slot(begin));
    for (; begin < end; begin += kHostBatch) {
      std::int32_t slots[kHostBatch];
      const auto count = static_cast<int>(lesser(kHostBatch, end - begin));
      const char* first = static_cast<const char*>(local.values) + begin * sdk::item_size(local.type);
      loops->find_slots(args, local.type, first, count, slots);
      for (int k = 0; k < count; ++k) add(begin + k, slots[k]);
    }
  }
};

void clear(Context& context, Counter* words, int64_t count) {
  for_each(
      context, "serrate::histogram::clear", count, kItemsPerSpan, KOKKOS_LAMBDA(int64_t at) { words[at] = 0; });
}

void count_in_teams(Context& context, const serrate_histogram_args& args, const Samples& samples) {
  const int64_t length = args.program->length;
  clear(context, reinterpret_cast<Counter*>(args.output), args.bins + 2);
  Teams teams(static_cast<int>(divide_up(length, kTeamItems)), kTeamThreads);
  // Scratch memory is handed out aligned.
  teams.set_scratch_size(0, Kokkos::PerTeam((args.bins + 2) * sizeof(unsigned) + 2 * sizeof(double)));
  if (length != 0) {
    Kokkos::parallel_for("serrate::histogram::count", teams,
                         TeamCounter<kOnHost>{args, samples, length, &host_loops()});
  }
}

void add_to_copies(Context& context, const serrate_histogram_args& args, const Samples& samples,
                   const double* weights) {
  const int64_t length = args.program->length;
  const int64_t width = args.program->result_count == 2 ? SERRATE_WEIGHT_LIMBS : 1;
  const int64_t words = (args.bins + 2) * width;
  const int64_t stride = divide_up(words, kWordsPerLine) * kWordsPerLine + kWordsPerLine;
  // Clearing and adding up the copies should cost less than filling them.
  const int64_t copies = std::clamp<int64_t>(length / (8 * stride), 1, kMostCopies);
  const int64_t items_per_copy = divide_up(length, copies);

  const Temporary<Counter> storage(context, copies * stride);
  Counter* tables = storage.data();
  clear(context, tables, copies * stride);
  for_each(
      context, "serrate::histogram::fill", length, kItemsPerSpan, KOKKOS_LAMBDA(int64_t item) {
        const int64_t slot = samples.slot(item);
        if (!samples.counts(item, slot)) return;
        // A host thread takes a contiguous share of the items; device threads that run together take neighbours.
        Counter* sums = tables + (kOnHost ? item / items_per_copy : item % copies) * stride + slot * width;
        const auto add = [sums](int limb, int64_t amount) {
          Kokkos::atomic_add(sums + limb, static_cast<Counter>(amount));
        };
        weights != nullptr ? sdk::add_weight(weights[item], add) : add(0, 1);
      });
  for_each(
      context, "serrate::histogram::add", words, kItemsPerSpan, KOKKOS_LAMBDA(int64_t at) {
        Counter sum = 0;
        for (int64_t copy = 0; copy < copies; ++copy) sum += tables[copy * stride + at];
        args.output[at] = static_cast<int64_t>(sum);
      });
}

}  // namespace

void histogram(Context& context, const serrate_histogram_args& args) {
  const Columns columns(context, *args.program);
  const Samples samples{columns.result(), columns.present(), result_type(*args.program),
                        sdk::UniformBins(args.bins, args.low, args.high)};
  if (args.program->result_count == 1 && args.bins + 2 <= kMostTeamSlots) return count_in_teams(context, args, samples);
  add_to_copies(context, args, samples, columns.result<double>(1));
}

}  // namespace serrate::kokkos
