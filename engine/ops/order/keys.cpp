#include "ops/order/keys.hpp"

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/order/strings.hpp"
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

// An INT64 that orders as the number sorts.
Buffer integer_key(const Buffer& values) {
  if (values.dtype() == SERRATE_UINT64) return convert(values, SERRATE_INT64) ^ INT64_MIN;
  if (!is_float(values.dtype())) return convert(values, SERRATE_INT64);
  const Buffer bits = reinterpret(convert(values, SERRATE_FLOAT64), SERRATE_INT64);
  return choose(differs(values, values), INT64_MIN, select(bits < 0, -(bits & INT64_MAX), bits));
}

}  // namespace

Keys::Keys(const Call& call, const Content& items, ListsPtr lists)
    : lists_(lists ? std::move(lists) : Lists::single(call.device(), items.length())) {
  add(call, items, {});
}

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
    push(string_ranks(live_strings(items, live), lists_), false);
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

Buffer Keys::order(bool descending) const {
  const Lists& lists = *lists_;
  Buffer positions = iota(lists.device(), lists.total());
  for (auto key = keys_.rbegin(); key != keys_.rend(); ++key) {
    const Buffer values = key == keys_.rbegin() ? key->values : gather(key->values, positions);
    positions = gather(positions, sorted_positions(values, lists, descending && !key->is_fixed));
  }
  return positions;
}

Buffer Keys::starts_run(const Buffer& order, bool nan_is_equal) const {
  Buffer starts = equal(lists_->ranks(), 0);
  for (const Key& key : keys_) {
    const Buffer values = order ? gather(key.values, order) : key.values;
    const Buffer before = previous(values);
    const bool ties_nan = nan_is_equal && is_float(values.dtype());
    starts =
        starts | both(differs(values, before), ties_nan ? equal(values, values) | equal(before, before) : Buffer());
  }
  return starts;
}

std::optional<std::pair<Buffer, int64_t>> Keys::as_one_number() const {
  // With fewer items, the wait for the ranges costs more than it saves.
  constexpr int64_t kManyItems = 1 << 14;
  if (lists_->count().known() != 1 || lists_->total().get() < kManyItems) return std::nullopt;
  std::vector<Buffer> digits;
  for (const Key& key : keys_) {
    if (is_float(key.values.dtype())) return std::nullopt;
    digits.push_back(integer_key(key.values));
  }
  const auto ranges = ranges_of(digits);
  Buffer number = filled_like(digits[0], 0.0);
  int64_t limit = 1;
  for (std::size_t k = 0; k < digits.size(); ++k) {
    const auto [low, high] = ranges[k];
    int64_t base = 0;
    if (__builtin_sub_overflow(high, low, &base) || __builtin_add_overflow(base, 1, &base) ||
        __builtin_mul_overflow(limit, base, &limit)) {
      return std::nullopt;
    }
    number = number * base + (digits[k] - low);
  }
  return std::pair(number, limit);
}

Keys::Runs Keys::runs() const {
  const auto split = [this](const Buffer& order, const Buffer& starts) {
    const auto [runs, lists] = split_runs(*lists_, starts);
    return Runs{order, runs, lists};
  };
  const auto one = as_one_number();
  if (!one) {
    const Buffer sorted = order();
    return split(sorted, starts_run(sorted, true));
  }
  const auto& [number, limit] = *one;
  const Buffer sorted = sort_ranks(number, {});
  if (limit > lists_->total().get()) {
    const Buffer ordered = gather(number, sorted);
    materialize({&ordered, 1});
    return split(sorted, equal(lists_->ranks(), 0) | differs(ordered, previous(ordered)));
  }
  const Buffer sizes = count_each(number, limit);
  const ListsPtr runs = Lists::from_counts(gather(sizes, true_positions(sizes > 0)));
  return {sorted, Lists::packed(runs->offsets(), lists_->total()), Lists::single(lists_->device(), runs->count())};
}

Buffer Keys::integers() const {
  if (keys_.size() == 1) return integer_key(keys_[0].values);
  const Buffer sorted = order();
  const Buffer numbers = prefix_sums(convert(starts_run(sorted, true), SERRATE_INT64), {});
  return scatter(numbers, sorted, numbers);
}

List live_strings(const Content& strings, const Buffer& live) {
  return *blank(make_list(strings.list()->lists->irregular(), strings.list()->content), live).list();
}

std::pair<ListsPtr, ListsPtr> split_runs(const Lists& lists, const Buffer& starts_run) {
  const Lists::Packing heads = lists.filter(starts_run);
  const Buffer run = iota(lists.device(), heads.items.length + 1);
  const Buffer offsets = choose(run < heads.items.length, gather(heads.items.index, run), lists.total());
  return {Lists::packed(offsets, lists.total()), heads.lists};
}

}  // namespace serrate
