// Histograms. Kokkos's atomics are slow where threads meet, so each thread counts a small one alone, in its team's
// scratch memory. Others take integer atomics on a few copies of the table.
#include <algorithm>
#include <serrate/sdk/histogram.hpp>

#include "columns.hpp"
#include "kernels.hpp"

namespace serrate::kokkos {
namespace {

// Kokkos has an atomic addition for only one of these two on CUDA, and for only the other on HIP before 4.6. It adds
// any other type by retrying a swap, which takes minutes where a million items meet in one slot.
#ifdef KOKKOS_ENABLE_CUDA
using Counter = std::uint64_t;
#else
using Counter = unsigned long long;
#endif
using Teams = Kokkos::TeamPolicy<Execution>;

// A device's many threads have room only for bytes, and so take no more items than those can count.
using Tally = std::conditional_t<kOnHost, std::uint32_t, std::uint8_t>;
constexpr int kTeamThreads = kOnHost ? 1 : 128;
constexpr int64_t kTeamItems = kOnHost ? 1 << 15 : 240 * kTeamThreads;
constexpr int kTalliesPerSlot = kOnHost ? kTallyCopies : kTeamThreads;
constexpr int kSpareSlots = kOnHost ? 1 : 0;
// Every space has this much scratch memory.
constexpr int64_t kMostTeamSlots = (kOnHost ? 30 << 10 : 40 << 10) / (kTalliesPerSlot * sizeof(Tally));
// One for each thread of a large host.
constexpr int64_t kMostCopies = 128;
// Copies are padded to whole cache lines.
constexpr int64_t kWordsPerLine = 8;

struct Samples {
  int64_t length;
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

struct TeamCounter {
  serrate_histogram_args args;
  Samples samples;
  const HostLoops* loops;
  unsigned* sums;  // For each slot, those of every team.

  KOKKOS_INLINE_FUNCTION void operator()(const Teams::member_type& team) const {
    const auto slot_count = static_cast<int>(args.bins + 2);
    const int tallies = (slot_count + kSpareSlots) * kTalliesPerSlot;
    auto* table = static_cast<Tally*>(team.team_shmem().get_shmem(tallies * sizeof(Tally)));
    for (int at = team.team_rank(); at < tallies; at += kTeamThreads) table[at] = 0;
    const int64_t begin = team.league_rank() * kTeamItems;
    const int64_t end = lesser(begin + kTeamItems, samples.length);
    count(table + team.team_rank(), begin + team.team_rank(), end);
    team.team_barrier();
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team, slot_count), [&](int slot) {
      unsigned sum = 0;
      // Starting at different threads spreads the reads over a device's memory banks.
      for (int k = 0; k < kTalliesPerSlot; ++k) sum += table[slot * kTalliesPerSlot + (k + 4 * slot) % kTalliesPerSlot];
      sums[slot * int64_t{team.league_size()} + team.league_rank()] = sum;
    });
  }

  // On a device.
  KOKKOS_INLINE_FUNCTION void count(std::uint8_t* own, int64_t first, int64_t end) const {
    // Finding several slots before counting any lets their loads overlap.
    constexpr int kTogether = 4;
    const Samples local = samples;
    for (; first < end; first += kTogether * kTeamThreads) {
      int slots[kTogether];
      for (int k = 0; k < kTogether; ++k) {
        const int64_t item = lesser(first + k * kTeamThreads, end - 1);
        const int64_t slot = local.slot(item);
        slots[k] = local.counts(item, slot) & (first + k * kTeamThreads < end) ? static_cast<int>(slot) : -1;
      }
      for (const int slot : slots) {
        if (slot >= 0) ++own[slot * kTeamThreads];
      }
    }
  }

  // On a host.
  void count(std::uint32_t* table, int64_t begin, int64_t end) const {
    const sdk::DefaultFloatMode mode;
    loops->tally(args, samples.type, samples.values, samples.present, begin, end, table);
  }
};

void count_in_teams(Context& context, const serrate_histogram_args& args, const Samples& samples) {
  const auto slot_count = static_cast<int>(args.bins + 2);
  const auto team_count = static_cast<int>(divide_up(samples.length, kTeamItems));
  const Temporary<unsigned> storage(context, int64_t{slot_count} * team_count);
  const unsigned* sums = storage.data();
  Teams teams(team_count, kTeamThreads);
  // Scratch memory is handed out aligned.
  teams.set_scratch_size(
      0, Kokkos::PerTeam((slot_count + kSpareSlots) * sizeof(Tally[kTalliesPerSlot]) + 2 * sizeof(double)));
  Kokkos::parallel_for("serrate::histogram::count", teams, TeamCounter{args, samples, &host_loops(), storage.data()});
  int64_t* output = args.output;
  Kokkos::parallel_for(
      "serrate::histogram::total", Teams(slot_count, kTeamThreads), KOKKOS_LAMBDA(const Teams::member_type& team) {
        const unsigned* own = sums + int64_t{team.league_rank()} * team_count;
        int64_t total = 0;
        Kokkos::parallel_reduce(
            Kokkos::TeamThreadRange(team, team_count), [own](int k, int64_t& sum) { sum += own[k]; }, total);
        if (team.team_rank() == 0) output[team.league_rank()] += total;
      });
}

void add_to_copies(Context& context, const serrate_histogram_args& args, const Samples& samples,
                   const double* weights) {
  const int64_t length = samples.length;
  const int64_t width = args.program->result_count == 2 ? SERRATE_WEIGHT_LIMBS : 1;
  const int64_t words = (args.bins + 2) * width;
  const int64_t stride = divide_up(words, kWordsPerLine) * kWordsPerLine + kWordsPerLine;
  // Clearing and adding up the copies should cost less than filling them.
  const int64_t copies = std::clamp<int64_t>(length / (8 * stride), 1, kMostCopies);
  const int64_t items_per_copy = divide_up(length, copies);

  const Temporary<Counter> storage(context, copies * stride);
  Counter* tables = storage.data();
  for_each(
      context, "serrate::histogram::clear", copies * stride, kItemsPerSpan,
      KOKKOS_LAMBDA(int64_t at) { tables[at] = 0; });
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
        auto sum = static_cast<Counter>(args.output[at]);
        for (int64_t copy = 0; copy < copies; ++copy) sum += tables[copy * stride + at];
        args.output[at] = static_cast<int64_t>(sum);
      });
}

}  // namespace

void histogram(Context& context, const serrate_histogram_args& args) {
  const bool weighted = args.program->result_count == 2;
  int64_t* output = args.output;
  const int64_t words = (args.bins + 2) * (weighted ? SERRATE_WEIGHT_LIMBS : 1);
  for_each(
      context, "serrate::histogram::zero", words, kItemsPerSpan, KOKKOS_LAMBDA(int64_t at) { output[at] = 0; });
  // Each slab ends by going over the whole table.
  const int64_t slab = std::max(slab_size(), words);
  for (int64_t begin = 0; begin < args.program->length; begin += slab) {
    context.cancellation.check();
    const Range items{begin, lesser(begin + slab, args.program->length)};
    const Columns columns(context, *args.program, items);
    const Samples samples{items.size(), columns.result(), columns.present(), result_type(*args.program),
                          sdk::UniformBins(args.bins, args.low, args.high)};
    if (!weighted && words <= kMostTeamSlots) {
      count_in_teams(context, args, samples);
    } else {
      add_to_copies(context, args, samples, columns.result<double>(1));
    }
  }
}

}  // namespace serrate::kokkos
