#include "ops/order/strings.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "ops/order/keys.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kKeyBytes = 7;
// With fewer strings, launching kernels costs more than running them.
constexpr int64_t kManyStrings = 1 << 14;

const Buffer& bytes_of(const List& strings) { return strings.content.primitive()->data; }

// Seven bytes of each string from `starts` on, and then how many are left, up to eight. So a string sorts before any
// that it begins, and only strings with a key that ends in 8 can still differ.
Buffer string_key(const Buffer& bytes, const Buffer& starts, const Buffer& left) {
  Buffer word = convert(gather(bytes, starts), SERRATE_INT64);
  for (int64_t k = 1; k < kKeyBytes; ++k) word = (word << 8) | convert(gather(bytes, starts + k), SERRATE_INT64);
  const Buffer kept = greater(lesser(left, kKeyBytes + 1), 0);
  return ((word << 8) & (filled_like(kept, -1.0) << (kept * -8 + 64))) | kept;
}

// `width` bytes from each start, the first lowest, by a gather for each. What lies above them is unspecified.
Buffer gather_bytes(const Buffer& bytes, const Buffer& starts, int64_t width) {
  Buffer word = convert(gather(bytes, starts), SERRATE_INT64);
  for (int64_t k = 1; k < width; ++k) word = word | (convert(gather(bytes, starts + k), SERRATE_INT64) << 8 * k);
  return word;
}

// The same for the eight bytes that follow `skipped` whole words, from the two words that they lie in.
Buffer gather_word(const Buffer& words, const Buffer& starts, int64_t skipped) {
  const Buffer first = starts >> 3;
  const Buffer shift = convert((starts & 7) << 3, SERRATE_UINT64);
  return convert((gather(words, first + skipped) >> shift) | (gather(words, first + (skipped + 1)) << (-shift + 64)),
                 SERRATE_INT64);
}

// INT64 keys, all of which are equal only for equal strings, if one of the two has at most `longest` bytes. Each holds
// eight bytes, but the last has the length in its lowest.
std::vector<Buffer> identity_keys(const List& strings, int64_t longest) {
  const Buffer& bytes = bytes_of(strings);
  const Buffer starts = strings.lists->starts();
  const Buffer counts = strings.lists->counts();
  const int64_t key_count = longest / 8 + 1;
  // Words are a copy of all the bytes, which should be no larger than the keys.
  const bool by_words = longest > kKeyBytes && bytes.length().get() / (8 * key_count) < counts.length().get();
  const Buffer words = by_words ? as_words(bytes) : Buffer();
  std::vector<Buffer> keys(key_count, filled_like(starts, 0.0));
  for (int64_t k = 0; 8 * k < longest; ++k) {
    const Buffer word = words ? gather_word(words, starts, k)
                              : gather_bytes(bytes, starts + 8 * k, std::min<int64_t>(longest - 8 * k, 8));
    // Shifts out the bytes that lie beyond the string, or beyond `longest`.
    keys[k] = word << greater(lesser(counts, longest) * -8 + 64 * (k + 1), 0);
  }
  keys.back() = keys.back() + lesser(counts, longest + 1);
  materialize(keys);
  return keys;
}

// For each string, how many bytes from `depth` on its whole run has in common. It looks no further than `depth` again,
// so that the work stays linear while long equal strings take few rounds.
Buffer common_prefix(const Buffer& bytes, const Buffer& starts, const Buffer& counts, const Buffer& depth,
                     const Lists& runs) {
  const Buffer leader = runs.spread(runs.starts());
  const Buffer span = lesser(lesser(counts, gather(counts, leader)) - depth, depth);
  const ListsPtr windows = Lists::from_counts(span);
  const auto window = [&](const Buffer& from) {
    return gather(bytes, windows->spread(from + depth) + windows->ranks());
  };
  const Buffer unequal = differs(window(starts), window(gather(starts, leader)));
  const Buffer shared = lesser(reduce(SERRATE_REDUCE_MIN, windows->ranks(), windows->kernel_offsets(), unequal), span);
  return runs.spread(reduce(SERRATE_REDUCE_MIN, shared, runs.kernel_offsets()));
}

// Sorts by one key, then again within each run of strings that still tie. A rank is the place where that run begins.
Buffer ranks_by_sorting(const List& strings, ListsPtr runs) {
  // Most strings are told apart by then. Skipping saves launches, but costs more for each byte than a round does.
  constexpr int kRoundsBeforeSkipping = 3;
  constexpr int kMostRoundsWithoutSkipping = 16;
  const Buffer& bytes = bytes_of(strings);
  Buffer tied = iota(runs->device(), strings.lists->count());
  Buffer slots = tied;
  Buffer ranks = runs->spread(runs->starts());
  Buffer depth = filled_like(tied, 0.0);
  for (int round = 0; runs->total().get() > 0; ++round) {
    const Buffer starts = gather(strings.lists->starts(), tied);
    const Buffer counts = gather(strings.lists->counts(), tied);
    if (round >= (runs->total().get() < kManyStrings ? kRoundsBeforeSkipping : kMostRoundsWithoutSkipping)) {
      depth = depth + common_prefix(bytes, starts, counts, depth, *runs);
      materialize({&depth, 1});
    }
    // Flipping the highest bit orders the keys as unsigned.
    Buffer key = string_key(bytes, starts + depth, counts - depth) ^ INT64_MIN;
    materialize({&key, 1});
    depth = depth + kKeyBytes;
    const auto goes_on = [&key] { return equal(key & 255, kKeyBytes + 1); };
    const auto starts_run = [&] { return differs(key, previous(key)); };
    if (!first_true(~goes_on() | ((runs->ranks() > 0) & starts_run()))) continue;

    const Buffer order = runs->spread(runs->starts()) + sort_ranks(key, runs->kernel_offsets());
    tied = gather(tied, order);
    key = gather(key, order);
    materialize(std::array{tied, key});
    const ListsPtr finer = split_runs(*runs, equal(runs->ranks(), 0) | starts_run()).first;
    ranks = scatter(ranks, tied, gather(slots, finer->spread(finer->starts())));
    const Lists::Packing open = finer->filter((finer->spread(finer->counts()) > 1) & goes_on());
    // Runs that are settled would stay as empty lists.
    runs = Lists::from_counts(gather(open.lists->counts(), true_positions(open.lists->counts() > 0)));
    tied = open.items.from(tied);
    slots = open.items.from(slots);
    depth = open.items.from(depth);
    materialize(std::array{ranks, tied, slots});
  }
  return ranks;
}

// Where a sample has few distinct strings, most others equal one of them. Only the sample and the rest are sorted.
// Null for other strings.
Buffer ranks_by_sample(const List& strings) {
  // The sample then costs a few percent of sorting all strings.
  constexpr int64_t kStep = 32;
  constexpr int64_t kLargestSample = 1 << 15;
  Device& device = strings.lists->device();
  const auto some = [&](const Buffer& positions) { return List{strings.lists->take(positions), strings.content}; };
  // For each rank, whether a string has it; and the strings' ranks.
  const auto rank = [&](const Buffer& positions) {
    const Buffer ranks = ranks_by_sorting(some(positions), Lists::single(device, positions.length()));
    return std::pair(convert(count_each(ranks, positions.length().get()) > 0, SERRATE_INT64), ranks);
  };
  const int64_t count = strings.lists->count().get();
  const int64_t size = std::min(count / kStep, kLargestSample);
  const Buffer sample = sample_positions(iota(device, size), count / size);
  auto [is_taken, ranks] = rank(sample);
  if (item(reduce(SERRATE_REDUCE_SUM, is_taken), 0).get() > size / 2) return {};
  // Strings that outnumber their bytes come from a dictionary, and most equal ones are in the same place.
  const int64_t byte_count = bytes_of(strings).length().get();
  const bool is_shared = strings.lists->is_scattered() && byte_count < std::min<int64_t>(count, INT32_MAX);
  const auto places = [&] { return strings.lists->starts() * (byte_count + 1) + strings.lists->counts(); };
  const std::optional<Found> found =
      is_shared ? find_integers(gather(places(), sample), places()) : find_strings(some(sample), strings);
  if (!found) return {};
  const Buffer known = choose(found->is_there, found->position, -1);
  materialize({&known, 1});
  const Buffer rest = true_positions(known < 0);
  const bool has_rest = rest.length().get() > 0;
  if (has_rest) std::tie(is_taken, ranks) = rank(join({sample, rest}));
  // Ranks with no gaps can be sorted by counting.
  const Buffer dense = gather(offsets_from_counts(is_taken), ranks);
  materialize({&dense, 1});
  return has_rest ? scatter(gather(dense, known), rest, slice(dense, size, rest.length())) : gather(dense, known);
}

}  // namespace

Buffer string_ranks(const List& strings, const ListsPtr& lists) {
  // Short lists sort about as fast as their strings are looked up.
  constexpr int64_t kLongList = 256;
  const int64_t count = strings.lists->count().get();
  const bool samples = count >= kManyStrings && count / kLongList >= lists->count().get();
  const Buffer ranks = samples ? ranks_by_sample(strings) : Buffer();
  return ranks ? ranks : ranks_by_sorting(strings, lists);
}

std::optional<Found> find_strings(const List& table, const List& needles) {
  // Every needle costs as much as the table's longest string. Its length must also fit a byte.
  constexpr int64_t kLongest = 128;
  const int64_t longest = item(reduce(SERRATE_REDUCE_MAX, table.lists->counts()), 0).get();
  if (longest < 0 || longest > kLongest) return std::nullopt;
  const auto hash_of = [](const std::vector<Buffer>& keys) {
    Buffer hash = keys[0];
    for (const Buffer& key : std::span(keys).subspan(1)) hash = (hash ^ ((hash >> 32) & INT32_MAX)) * kSpreading + key;
    return hash;
  };
  const std::vector<Buffer> known = identity_keys(table, longest);
  const auto find = [&](const std::vector<Buffer>& wanted) {
    Found found = find_integers(hash_of(known), hash_of(wanted));
    for (std::size_t k = 0; k < known.size(); ++k) {
      found.is_there = found.is_there & equal(gather(known[k], found.position), wanted[k]);
    }
    return found;
  };
  if (known.size() > 1 && first_true(~find(known).is_there)) return std::nullopt;
  return find(identity_keys(needles, longest));
}

}  // namespace serrate
