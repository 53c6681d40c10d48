#include "ops/order/lookup.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// A binary search whose first step is this long decides among so many items.
int64_t first_step(int64_t items) { return static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(items))); }

// Equal cells over the finite edges. A value's cell never falls as the value rises, whatever the rounding, so the edges
// of earlier cells are below it and those of later ones above.
struct Grid {
  double low = 0;
  double scale = 0;
  /// For each cell, the edges in earlier ones.
  std::vector<std::int32_t> before{0};
  int64_t most_in_cell = 0;

  Grid(std::span<const double> edges, int64_t cells) : most_in_cell(std::ssize(edges)) {
    const auto is_finite = [](double edge) { return std::isfinite(edge); };
    const auto first = std::ranges::find_if(edges, is_finite);
    if (first == edges.end()) return;
    low = *first;
    scale = static_cast<double>(cells - 1) / (*std::find_if(edges.rbegin(), edges.rend(), is_finite) - low);
    if (!std::isnormal(scale)) return;
    before.assign(cells, 0);
    for (const double edge : edges) ++before[static_cast<int64_t>(std::clamp((edge - low) * scale, 0.0, last()))];
    most_in_cell = std::ranges::max(before);
    std::exclusive_scan(before.begin(), before.end(), before.begin(), 0);
  }

  double last() const { return static_cast<double>(before.size() - 1); }

  Buffer edges_before(const Buffer& x) const {
    if (before.size() == 1) return filled(x.device(), 0, x.length());
    const Buffer place = (x - low) * scale;
    const Buffer cell = convert(choose(place < last(), choose(place > 0.0, place, 0.0), last()), SERRATE_INT64);
    return convert(gather(upload_literal(x.device(), host_items(before, SERRATE_INT32)), cell), SERRATE_INT64);
  }
};

}  // namespace

Buffer rank_among(std::span<const double> edges, const Buffer& x) {
  // More cells than this miss the caches, which costs as much as the steps that they save. So does making a cell for
  // fewer items than this.
  constexpr int64_t kMostCells = 1 << 15;
  constexpr int64_t kItemsPerCell = 16;
  const int64_t most_cells = std::min(kMostCells, x.length().known().value_or(INT64_MAX) / kItemsPerCell);
  Grid grid(edges, 2 * std::ssize(edges));
  for (int64_t cells = 8 * std::ssize(edges); cells <= most_cells && grid.most_in_cell > 1; cells *= 4) {
    if (Grid finer(edges, cells); first_step(finer.most_in_cell) < first_step(grid.most_in_cell)) grid = finer;
  }
  std::vector<double> padded(edges.begin(), edges.end());
  padded.resize(edges.size() + 2 * grid.most_in_cell, HUGE_VAL);
  const Buffer table = upload_literal(x.device(), host_items(std::move(padded), SERRATE_FLOAT64));
  Buffer rank = grid.edges_before(x);
  for (int64_t step = first_step(grid.most_in_cell); step > 0; step /= 2) {
    rank = select(x < gather(table, rank + (step - 1)), rank, rank + step);
  }
  return lesser(rank, std::ssize(edges));
}

// The table is sorted by a hash that loses nothing, and the hash's highest bits say where to begin a short search.
Found find_integers(const Buffer& table, const Buffer& needles) {
  Device& device = table.device();
  const Buffer order = sort_ranks(table * kSpreading, {});
  const Buffer sorted = gather(table, order);
  const Buffer firsts =
      gather(order, true_positions(equal(iota(device, table.length()), 0) | differs(sorted, previous(sorted))));
  const int64_t distinct = firsts.length().get();
  // Two to four buckets for each item seldom leave more than seven in any, which takes three steps.
  const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(distinct))) + 1;
  const auto bucket_of = [bits](const Buffer& hash) { return (hash >> (64 - bits)) + (int64_t{1} << (bits - 1)); };
  const Buffer sizes = count_each(bucket_of(gather(table, firsts) * kSpreading), int64_t{1} << bits);
  const int64_t most = item(reduce(SERRATE_REDUCE_MAX, sizes), 0).get();
  const Buffer starts = convert(offsets_from_counts(sizes), distinct < INT32_MAX ? SERRATE_INT32 : SERRATE_INT64);
  const Buffer positions = gather(firsts, lesser(iota(device, distinct + 2 * most), distinct - 1));
  const Buffer hashes = gather(table, positions) * kSpreading;
  materialize(std::array{starts, positions, hashes});

  const Buffer wanted = needles * kSpreading;
  Buffer rank = convert(gather(starts, bucket_of(wanted)), SERRATE_INT64);
  Buffer is_there;
  for (int64_t step = first_step(most); step > 0; step /= 2) {
    const Buffer probe = gather(hashes, rank + (step - 1));
    is_there = is_there ? is_there | equal(probe, wanted) : equal(probe, wanted);
    rank = select(probe < wanted, rank + step, rank);
  }
  return {is_there, gather(positions, rank)};
}

Buffer has_integers(const Buffer& table, const Buffer& needles) {
  // A flag for every number in the range then takes about as much memory as hashing does, or next to none.
  constexpr int64_t kMostFlagsPerItem = 32;
  constexpr int64_t kFewFlags = 4096;
  const auto [low, high] = ranges_of({table})[0];
  const auto span = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  if (span >= static_cast<std::uint64_t>(kMostFlagsPerItem * table.length().get() + kFewFlags)) {
    return find_integers(table, needles).is_there;
  }
  // The last flag is false, and serves all numbers outside the range.
  const auto outside = static_cast<int64_t>(span) + 1;
  const Buffer flags = count_each(table - low, outside + 1) > 0;
  materialize({&flags, 1});
  return gather(flags, convert(lesser(convert(needles - low, SERRATE_UINT64), outside), SERRATE_INT64));
}

std::vector<std::pair<int64_t, int64_t>> ranges_of(const std::vector<Buffer>& buffers) {
  std::vector<Buffer> extremes;
  for (const Buffer& buffer : buffers) {
    extremes.insert(extremes.end(), {reduce(SERRATE_REDUCE_MIN, buffer), reduce(SERRATE_REDUCE_MAX, buffer)});
  }
  const std::vector<HostItems> items = read(extremes);
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (std::size_t k = 0; k < items.size(); k += 2) {
    ranges.emplace_back(*items[k].as<int64_t>(), *items[k + 1].as<int64_t>());
  }
  return ranges;
}

Buffer count_each(const Buffer& numbers, int64_t size) {
  return slice(fill_bins(numbers, {}, {}, {size, 0, static_cast<double>(size)}), 0, size);
}

Buffer sample_positions(const Buffer& numbers, const Operand& step) {
  return numbers * step + (((numbers * kSpreading) >> 32) & INT32_MAX) % step;
}

Buffer previous(const Buffer& values) { return gather(values, iota(values.device(), values.length()) - 1); }

}  // namespace serrate
