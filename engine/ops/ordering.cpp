#include "ops/ordering.hpp"

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

Buffer sorted_positions(const Buffer& values, const Lists& lists, bool descending) {
  return lists.spread(lists.starts()) + sort_ranks(values, lists.kernel_offsets(), descending);
}

Buffer previous(const Buffer& values) { return gather(values, iota(values.device(), values.length()) - 1); }

// Seven bytes of each string from `depth` on, and then how many are left, up to eight. So a string sorts before any
// that it begins, and only strings with a key that ends in 8 can still differ.
constexpr int64_t kKeyBytes = 7;
Buffer string_key(const Buffer& bytes, const Buffer& starts, const Buffer& counts, const Buffer& depth) {
  const Buffer left = counts - depth;
  Buffer key = lesser(left, kKeyBytes + 1);
  for (int64_t k = 0; k < kKeyBytes; ++k) {
    key = key | (convert(choose(left > k, gather(bytes, starts + (depth + k)), 0), SERRATE_INT64) << (56 - 8 * k));
  }
  return convert(key, SERRATE_UINT64);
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

// For each string, how many are smaller. Sorts by one key, then again within each run of strings that still tie.
Buffer string_ranks(const List& strings) {
  // Most strings are told apart by then, and skipping costs a pass over the bytes.
  constexpr int kRoundsBeforeSkipping = 3;
  Device& device = strings.lists->device();
  const Buffer& bytes = strings.content.primitive()->data;
  Buffer tied = iota(device, strings.lists->count());
  Buffer slots = tied;
  Buffer ranks = tied;
  Buffer depth = filled_like(tied, 0.0);
  ListsPtr runs = Lists::single(device, tied.length());
  for (int round = 0; runs->total().get() > 0; ++round) {
    const Buffer starts = gather(strings.lists->starts(), tied);
    const Buffer counts = gather(strings.lists->counts(), tied);
    if (round >= kRoundsBeforeSkipping) depth = depth + common_prefix(bytes, starts, counts, depth, *runs);
    Buffer key = string_key(bytes, starts, counts, depth);
    const Buffer order = sorted_positions(key, *runs, false);
    tied = gather(tied, order);
    key = gather(key, order);
    const ListsPtr finer = split_runs(*runs, equal(runs->ranks(), 0) | differs(key, previous(key))).first;
    ranks = scatter(ranks, tied, gather(slots, finer->spread(finer->starts())));
    const Lists::Packing open = finer->filter((finer->spread(finer->counts()) > 1) & equal(key & 255, kKeyBytes + 1));
    runs = open.lists;
    tied = open.items.from(tied);
    slots = open.items.from(slots);
    depth = open.items.from(depth) + kKeyBytes;
    materialize(std::vector{ranks, tied, slots});
    if (round >= kRoundsBeforeSkipping) materialize({&depth, 1});
  }
  return ranks;
}

// An INT64 that orders as the number sorts.
Buffer integer_key(const Buffer& values) {
  if (values.dtype() == SERRATE_UINT64) return convert(values, SERRATE_INT64) ^ INT64_MIN;
  if (!is_float(values.dtype())) return convert(values, SERRATE_INT64);
  const Buffer bits = reinterpret(convert(values, SERRATE_FLOAT64), SERRATE_INT64);
  return choose(differs(values, values), INT64_MIN, select(bits < 0, -(bits & INT64_MAX), bits));
}

}  // namespace

void Keys::add(const Call& call, const Content& items, const Buffer& live) {
  // Dead items all tie, and so stay in their order.
  const auto push = [&](const Buffer& values, bool is_fixed) {
    keys_.push_back({live ? choose(live, values, 0) : values, is_fixed});
  };
  if (const Buffer valid = validity(items)) {
    push(~valid, true);
    add(call, without_option(items), both(live, valid));
  } else if (decimal_type(items)) {
    for (const Buffer& key : decimal_keys(items)) push(key, false);
  } else if (items.is_string()) {
    push(string_ranks(*blank(make_list(items.list()->lists->irregular(), items.list()->content), live).list()), false);
  } else if (const Record* record = items.record()) {
    if (record->fields.empty()) push(bools(call.device(), false, items.length()), true);
    for (const Content& field : record->fields) add(call, field, live);
  } else {
    const Union* node = items.as_union();
    const auto numbers = as_numbers(node != nullptr ? unite_exactly(node->tags, node->branches, true) : items);
    if (!numbers) call.fail(ErrorKind::type, "there is no order among items of " + type_of(items));
    if (!numbers->imaginary) return push(numbers->data, false);
    // A NaN in either part makes the whole number one.
    const Buffer is_nan = differs(numbers->imaginary, numbers->imaginary) | differs(numbers->data, numbers->data);
    push(choose(is_nan, __builtin_nan(""), numbers->data), false);
    push(choose(is_nan, 0, numbers->imaginary), false);
  }
}

Buffer Keys::order(const Lists& lists, bool descending) const {
  Buffer positions = iota(lists.device(), lists.total());
  for (auto key = keys_.rbegin(); key != keys_.rend(); ++key) {
    const Buffer values = key == keys_.rbegin() ? key->values : gather(key->values, positions);
    positions = gather(positions, sorted_positions(values, lists, descending && !key->is_fixed));
  }
  return positions;
}

Buffer Keys::starts_run(const Lists& lists, const Buffer& order, bool nan_is_equal) const {
  Buffer starts = equal(lists.ranks(), 0);
  for (const Key& key : keys_) {
    const Buffer ordered = order ? gather(key.values, order) : key.values;
    const Buffer values = nan_is_equal ? integer_key(ordered) : ordered;
    starts = starts | differs(values, previous(values));
  }
  return starts;
}

Buffer Keys::integers() const {
  if (keys_.size() == 1) return integer_key(keys_[0].values);
  const ListsPtr whole = Lists::single(keys_[0].values.device(), keys_[0].values.length());
  const Buffer sorted = order(*whole);
  const Buffer numbers = prefix_sums(convert(starts_run(*whole, sorted, true), SERRATE_INT64), {});
  return scatter(numbers, sorted, numbers);
}

std::pair<ListsPtr, ListsPtr> split_runs(const Lists& lists, const Buffer& starts_run) {
  const Lists::Packing heads = lists.filter(starts_run);
  const Buffer offsets = join({heads.items.index, filled(lists.device(), lists.total(), 1)});
  return {Lists::packed(offsets, lists.total()), heads.lists};
}

}  // namespace serrate
