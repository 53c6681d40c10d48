// Medians and quantiles.
#include <algorithm>
#include <array>
#include <cmath>

#include "layout/take.hpp"
#include "ops/grouping.hpp"
#include "ops/order/lookup.hpp"
#include "ops/table/options.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Where a quantile lies in each sorted list: between two ranks, of which the lower is `place` rounded down.
struct Between {
  Buffer place, low, high;

  Between(const Lists& lists, double q) : place(convert(lists.counts() - 1, SERRATE_FLOAT64) * q) {
    low = convert(compute(SERRATE_OP_FLOOR, place), SERRATE_INT64);
    high = lesser(low + 1, lists.counts() - 1);
  }
};

// A stretch of each list's sorted values. Any NaN comes first in it.
struct Window {
  ListsPtr lists;
  Buffer sorted;
  /// How many values lie below it.
  Buffer skipped;

  Buffer at(const Buffer& rank) const { return gather(sorted, lists->starts() + rank - skipped); }
  Buffer has_nan() const { return (lists->counts() > 0) & differs(at(skipped), at(skipped)); }
};

Window whole(const ListsPtr& lists, const Buffer& values) {
  return {lists, sort_values(values, lists->kernel_offsets()), filled(lists->device(), 0, lists->count())};
}

// As Floyd and Rivest select: a sorted sample gives two bounds, and only the values between them are sorted.
Window around(const ListsPtr& lists, const Buffer& values, double q) {
  // A rank in a sample of n deviates by at most sqrt(n) / 2. Five such deviations fail one list in a million.
  constexpr double kMargin = 2.5;
  const Buffer steps =
      greater(convert(compute(SERRATE_OP_CBRT, convert(lists->counts(), SERRATE_FLOAT64)), SERRATE_INT64), 1);
  const ListsPtr samples = Lists::from_counts(lists->counts() / steps);
  const Buffer positions =
      samples->spread(lists->starts()) + sample_positions(samples->ranks(), samples->spread(steps));
  const Buffer sample = sort_values(gather(values, positions), samples->kernel_offsets());
  const Buffer size = convert(samples->counts(), SERRATE_FLOAT64);
  const auto bound = [&](double side) {
    const Buffer rank = convert(size * q + (compute(SERRATE_OP_SQRT, size) * kMargin + 2) * side, SERRATE_INT64);
    const Buffer is_inside = (rank >= 0) & (rank < samples->counts());
    return choose(is_inside, gather(sample, samples->starts() + rank), side * HUGE_VAL);
  };
  const std::array bounds{bound(-1), bound(1)};
  materialize(bounds);
  const Buffer is_below = values < lists->spread(bounds[0]);
  const Lists::Packing kept = lists->filter(~(is_below | (values > lists->spread(bounds[1]))));
  Window window = whole(kept.lists, kept.items.from(values));
  window.skipped = reduce(SERRATE_REDUCE_SUM, convert(is_below, SERRATE_INT64), lists->kernel_offsets());
  materialize(std::array{window.sorted, window.skipped});
  const Between wanted(*lists, q);
  const Buffer misses = (wanted.low < window.skipped) | (wanted.high >= window.skipped + kept.lists->counts());
  return first_true(misses & (lists->counts() > 0) & ~window.has_nan()) ? whole(lists, values) : window;
}

// Whether selecting each quantile beats one sort. Asking loads nothing, unless the result is one number.
bool has_long_lists(const Lists& lists, const Buffer& values, int64_t quantiles) {
  constexpr int64_t kMostSelected = 4;
  constexpr int64_t kLeastMeanLength = 1 << 14;
  if (quantiles > kMostSelected || (lists.count().known() != 1 && !values.is_loaded())) return false;
  return lists.total().get() / kLeastMeanLength >= std::max<int64_t>(lists.count().get(), 1);
}

// One quantile of each group, by NumPy's linear method. The median is the mean of the middle two, as NumPy has it.
Buffer quantile_of(const Lists& lists, const Window& window, std::optional<double> q) {
  const Between ranks(lists, q.value_or(0.5));
  const Buffer low = window.at(ranks.low);
  const Buffer high = window.at(ranks.high);
  const Buffer part = convert(ranks.place - compute(SERRATE_OP_FLOOR, ranks.place),
                              low.dtype() == SERRATE_FLOAT64 ? SERRATE_FLOAT64 : SERRATE_FLOAT32);
  const Buffer between =
      q ? select(part < 0.5, low + (high - low) * part, high - (high - low) * (-part + 1)) : (low + high) / 2;
  const Buffer result = select(equal(part, 0) | equal(low, high), low, between);
  return convert(choose(equal(lists.counts(), 0) | window.has_nan(), __builtin_nan(""), result), window.sorted.dtype());
}

Array quantiles(const Call& call, const std::vector<std::optional<double>>& qs, bool as_list,
                const ReduceOptions& options) {
  if (options.initial) call.fail(ErrorKind::type, "it takes no initial value");
  const Reduction how{options.axis, options.keepdims, options.mask_identity.value_or(false)};
  return reduce_along(call, call.array(), how, [&](const Groups& groups, const Content& items) {
    const Primitive numbers = require_numbers(call, items);
    if (numbers.dtype.family != Dtype::Family::real)
      call.fail(ErrorKind::type, "it does not apply to " + numbers.dtype.name());
    const Lists::Packing kept = groups.present ? groups.lists->filter(groups.present) : groups.lists->pack();
    const Buffer values =
        convert(kept.items.from(numbers.data), numbers.dtype.is_float() ? numbers.dtype.storage : SERRATE_FLOAT64);
    const bool selects = has_long_lists(*kept.lists, values, std::ssize(qs));
    std::vector<Buffer> results{filled(call.device(), values.dtype(), 0, 0)};
    for (const std::optional<double>& q : qs) {
      const Window window = selects ? around(kept.lists, values, q.value_or(0.5)) : whole(kept.lists, values);
      results.push_back(quantile_of(*kept.lists, window, q));
    }
    if (!as_list) return make_numbers(results[1]);
    const ListsPtr lists = Lists::regular(call.device(), std::ssize(qs), kept.lists->count());
    return make_list(lists, make_numbers(gather(join(results), lists->ranks() * lists->count() + lists->parents())));
  });
}

}  // namespace

Array median(const Array& x, const ReduceOptions& options) {
  return quantiles(Call("median", x), {std::nullopt}, false, options);
}

Array quantile(const Array& x, const Array& q, const ReduceOptions& options) {
  const Call call("quantile", x);
  const Value given = values_astype(q, "float64").to_list();
  std::vector<std::optional<double>> qs;
  for (const Value& value : q.is_scalar() ? Value::List{given} : given.get<Value::List>()) {
    const auto* fraction = value.get_if<double>();
    if (fraction == nullptr || !(*fraction >= 0 && *fraction <= 1)) {
      call.fail(ErrorKind::value, "q must be from 0 to 1, not " + to_json(value));
    }
    qs.emplace_back(*fraction);
  }
  return quantiles(call, qs, !q.is_scalar(), options);
}

namespace {

Object call_quantile(const Arguments& a) {
  return {quantile(a.get<Array>("array"), a.get<Array>("q"), reduce_options(a))};
}

const Declare kStatistics{
    "Statistics",
    {
        reducer("median", median, false, "The median along an axis. NaN or an empty list gives NaN.",
                {"sr.median([[3, 1, 2], [], [5, 4]], axis=1)", "[2.0, nan, 4.5]"}),
        {.name = "quantile",
         .parameters = {{"array", kRows}, {"q", kTable}, {"axis", kAxis, kNone}},
         .keywords = {{"keepdims", kFlag, false}, {"mask_identity", kFlag, false}},
         .returns = {"Array", {{"q: Number, axis: None = None, keepdims: Literal[False] = False", "Scalar"}}},
         .summary = "Quantiles by NumPy's linear method. A list of fractions adds an innermost dimension.",
         .example = {"sr.quantile([[3, 1, 2], [], [5, 4]], [0.25, 1])", "[2.0, 5.0]"},
         .rows = kAlongAxis,
         .call = call_quantile},
    }};

}  // namespace
}  // namespace serrate
