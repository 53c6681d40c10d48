// Sums, products, extremes and counts.
#include "layout/logical/labels.hpp"
#include "layout/take.hpp"
#include "ops/grouping.hpp"
#include "ops/table/options.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "ops/ufunc/ufunc.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using NumberReducer = std::function<Primitive(const Call&, const Groups&, const Primitive&)>;

struct Kind {
  std::string_view name;
  bool masks_by_default = false;
  bool gives_positions = false;
  /// What an array of unknown type counts as.
  serrate_dtype if_unknown = SERRATE_FLOAT64;
};

// Null for the reducers that take decimals as floats.
Content reduce_decimals(const Call& call, const Reduction& how, const Groups& groups, const Content& items) {
  const std::string_view name = call.name();
  if (name == "sum") {
    return sum_decimals(items, [&groups](const Buffer& terms) { return groups.reduce(SERRATE_REDUCE_SUM, terms); });
  }
  if (!name.ends_with("min") && !name.ends_with("max")) return {};
  if (call.size() > 1 || !(how.mask_identity || how.gives_positions)) {
    call.fail(ErrorKind::type, "initial and mask_identity=False do not apply to " + type_of(items));
  }
  const bool largest = name.ends_with("max");
  const std::vector<Buffer> keys = decimal_keys(items);
  Groups rivals = groups;
  for (const Buffer& key : std::span(keys).first(keys.size() - 1)) {
    const Buffer best = rivals.reduce(largest ? SERRATE_REDUCE_MAX : SERRATE_REDUCE_MIN, key);
    rivals = rivals.only(equal(key, groups.lists->spread(best)));
  }
  const Buffer rank = rivals.reduce(largest ? SERRATE_REDUCE_ARGMAX : SERRATE_REDUCE_ARGMIN, keys.back());
  return how.gives_positions ? make_numbers(groups.position_of(rank)) : take(items, groups.lists->starts() + rank);
}

Array reduce_numbers(const Kind& kind, const Array& x, const ReduceOptions& options, const NumberReducer& reducer) {
  const Call call(kind.name, options.initial ? std::vector{x, *options.initial} : std::vector{x});
  if (options.initial && kind.name != "min" && kind.name != "max") {
    call.fail(ErrorKind::type, "it takes no initial value");
  }
  const Reduction how{options.axis, options.keepdims, options.mask_identity.value_or(kind.masks_by_default),
                      kind.gives_positions};
  return reduce_along(call, call.array(), how, [&](const Groups& groups, const Content& items) {
    if (Content exact = decimal_type(items) ? reduce_decimals(call, how, groups, items) : Content()) return exact;
    const Primitive result = reducer(call, groups, require_numbers(call, items, kind.if_unknown));
    return make_primitive(result, relabelled({}, result.dtype, items.parameters()));
  });
}

// Integers and booleans add up in 64 bits.
Primitive accumulating(const Call& call, const Primitive& x, bool takes_spans) {
  if (x.dtype.family == Dtype::Family::datetime || (x.dtype.is_time() && !takes_spans)) {
    call.fail(ErrorKind::type, "it does not apply to " + x.dtype.name());
  }
  if (!x.dtype.is_integer() && !x.dtype.is_bool()) return x;
  return convert(x, x.dtype.is_unsigned() ? SERRATE_UINT64 : SERRATE_INT64);
}

Buffer is_nat(const Primitive& x) { return equal(x.data, kNotATime); }

// NaT where a term was not known. A sum that has wrapped is far from the one in floats.
Primitive sum_of_spans(const Primitive& sums, const Buffer& in_floats, const Buffer& known) {
  const Buffer wraps = compute(SERRATE_OP_ABS, in_floats - convert(sums.data, SERRATE_FLOAT64)) > 0x1p62;
  return checked_time({{sums.dtype, choose(known, sums.data, kNotATime)}, known & (wraps | is_nat(sums))},
                      {.depth = 0});
}

Primitive add_up(const Call& call, const Groups& groups, const Primitive& given) {
  const Primitive x = accumulating(call, given, true);
  const auto total = [&](const Buffer& part) {
    return part ? convert(groups.reduce(SERRATE_REDUCE_SUM, part), x.dtype.storage) : Buffer();
  };
  if (!x.dtype.is_time()) return {x.dtype, total(x.data), total(x.imaginary)};
  const Buffer known = equal(groups.only(is_nat(x)).count(), 0);
  return sum_of_spans({x.dtype, total(x.data)}, groups.reduce(SERRATE_REDUCE_SUM, convert(x.data, SERRATE_FLOAT64)),
                      known);
}

Primitive multiply_out(const Call& call, const Groups& groups, const Primitive& given) {
  const Primitive x = accumulating(call, given, false);
  if (!x.imaginary) return {x.dtype, convert(groups.reduce(SERRATE_REDUCE_PRODUCT, x.data), x.dtype.storage)};
  const auto [real, imaginary] = complex_product(x.data, x.imaginary, groups.lists->kernel_offsets(), groups.present);
  return {x.dtype, real, imaginary};
}

// Where the item is not NaN or NaT, or null for a dtype that has neither.
Buffer is_number(const Primitive& x) {
  if (x.dtype.is_time()) return ~is_nat(x);
  if (!is_float(x.dtype.storage)) return {};
  return both(equal(x.data, x.data), x.imaginary ? equal(x.imaginary, x.imaginary) : Buffer());
}

// The rank of each group's largest or smallest item. NaN and NaT lose to any number.
Buffer extreme_rank(const Groups& groups, const Primitive& x, bool largest) {
  const serrate_reducer find = largest ? SERRATE_REDUCE_ARGMAX : SERRATE_REDUCE_ARGMIN;
  if (x.dtype.is_bool()) return groups.reduce(find, convert(x.data, SERRATE_INT64));
  if (!x.dtype.is_time() && !x.imaginary) return groups.reduce(find, x.data);
  Groups rivals = groups.only(is_number(x));
  if (x.imaginary) {
    const Buffer best = rivals.reduce(largest ? SERRATE_REDUCE_MAX : SERRATE_REDUCE_MIN, x.data);
    rivals = rivals.only(equal(x.data, groups.lists->spread(best)));
  }
  const Buffer rank = rivals.reduce(find, x.imaginary ? x.imaginary : x.data);
  return select(rank < 0, groups.reduce(find, filled(rank.device(), 0, x.data.length())), rank);
}

Primitive extreme_value(const Groups& groups, const Primitive& x, bool largest) {
  const serrate_reducer find = largest ? SERRATE_REDUCE_MAX : SERRATE_REDUCE_MIN;
  if (x.dtype.is_bool()) return {x.dtype, groups.reduce(find, convert(x.data, SERRATE_INT64)) > 0};
  if (x.dtype.is_integer()) {
    // An empty list gives the far end of the value type, which a float saturates to the far end of the dtype.
    const Buffer best = groups.reduce(find, x.data);
    return {x.dtype, convert(x.dtype.bytes() == 8 ? best : convert(best, SERRATE_FLOAT64), x.dtype.storage)};
  }
  if (x.dtype == SERRATE_FLOAT32 || x.dtype == SERRATE_FLOAT64) return {x.dtype, groups.reduce(find, x.data)};
  const Buffer rank = extreme_rank(groups, x, largest);
  const auto pick = [&](const Buffer& part, double if_empty) {
    return part ? choose(rank < 0, if_empty, gather(part, groups.lists->starts() + rank)) : Buffer();
  };
  return {x.dtype, pick(x.data, largest ? -__builtin_inf() : __builtin_inf()), pick(x.imaginary, 0)};
}

template <bool Largest>
Primitive extreme(const Call& call, const Groups& groups, const Primitive& x) {
  Primitive best = extreme_value(groups, x, Largest);
  if (call.size() == 1) return best;
  if (!call.is_scalar(1)) call.fail(ErrorKind::type, "initial must be a scalar");
  const Content given = make_primitive(convert_exactly(require_numbers(call, call[1]), x.dtype, {.depth = 0}));
  const Primitive initial = *repeat_item(given, groups.lists->count()).primitive();
  return compute_ufunc(call, find_ufunc(Largest ? "fmax" : "fmin"), {initial}, {best});
}

template <bool Largest>
Primitive extreme_position(const Call& /*call*/, const Groups& groups, const Primitive& x) {
  return {SERRATE_INT64, groups.position_of(extreme_rank(groups, x, Largest))};
}

Buffer count_true(const Groups& groups, const Buffer& flags) {
  return groups.reduce(SERRATE_REDUCE_SUM, convert(flags, SERRATE_INT64));
}

// NaN loses to any number, so only a list of nothing else gives it.
Array extreme_of_numbers(Array (*reduce)(const Array&, const ReduceOptions&), const Array& x,
                         const ReduceOptions& options) {
  if (options.initial || options.mask_identity == false) return reduce(nan_to_none(x), options);
  return nan_to_none(reduce(x, options));
}

}  // namespace

Array sum(const Array& x, const ReduceOptions& options) { return reduce_numbers({"sum"}, x, options, add_up); }

Array prod(const Array& x, const ReduceOptions& options) { return reduce_numbers({"prod"}, x, options, multiply_out); }

Array min(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"min", true}, x, options, extreme<false>);
}

Array max(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"max", true}, x, options, extreme<true>);
}

Array argmin(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"argmin", true, true}, x, options, extreme_position<false>);
}

Array argmax(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"argmax", true, true}, x, options, extreme_position<true>);
}

Array any(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"any"}, x, options, [](const Call&, const Groups& groups, const Primitive& numbers) {
    return Primitive{SERRATE_BOOL, count_true(groups, convert(numbers, SERRATE_BOOL).data) > 0};
  });
}

Array all(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"all"}, x, options, [](const Call&, const Groups& groups, const Primitive& numbers) {
    return Primitive{SERRATE_BOOL, equal(count_true(groups, ~convert(numbers, SERRATE_BOOL).data), 0)};
  });
}

Array count_nonzero(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"count_nonzero"}, x, options, [](const Call&, const Groups& groups, const Primitive& numbers) {
    return Primitive{SERRATE_INT64, count_true(groups, convert(numbers, SERRATE_BOOL).data)};
  });
}

Array count(const Array& x, const ReduceOptions& options) {
  return reduce_numbers({"count"}, x, options, [](const Call&, const Groups& groups, const Primitive&) {
    return Primitive{SERRATE_INT64, groups.count()};
  });
}

Array ptp(const Array& x, const ReduceOptions& options) {
  return reduce_numbers(
      {"ptp", true}, x, options, [&options](const Call& call, const Groups& groups, const Primitive& numbers) {
        Primitive spread = compute_ufunc(call, find_ufunc("subtract"), {extreme_value(groups, numbers, true)},
                                         {extreme_value(groups, numbers, false)},
                                         {.depth = 0, .live = numbers.dtype.is_time() ? groups.count() > 0 : Buffer()});
        if (options.mask_identity.value_or(true)) return spread;
        // Awkward fills empty lists with an int64 zero, which widens the dtype.
        const Primitive filled{spread.dtype, choose(equal(groups.count(), 0), 0, spread.data), spread.imaginary};
        return convert(filled, promote(spread.dtype, SERRATE_INT64));
      });
}

Array nansum(const Array& x, const ReduceOptions& options) { return sum(nan_to_none(x), options); }
Array nanprod(const Array& x, const ReduceOptions& options) { return prod(nan_to_none(x), options); }
Array nanmin(const Array& x, const ReduceOptions& options) { return extreme_of_numbers(min, x, options); }
Array nanmax(const Array& x, const ReduceOptions& options) { return extreme_of_numbers(max, x, options); }
Array nanargmin(const Array& x, const ReduceOptions& options) { return argmin(nan_to_none(x), options); }
Array nanargmax(const Array& x, const ReduceOptions& options) { return argmax(nan_to_none(x), options); }

Array cumsum(const Array& x, Axis axis) {
  const Call call("cumsum", x);
  return map_along(call, call.array(), axis, [&call](const Groups& groups, const Content& items) {
    const Buffer valid = validity(items);
    if (decimal_type(without_option(items))) {
      return make_option(valid, sum_decimals(without_option(items), [&](const Buffer& terms) {
                           return prefix_sums(valid ? choose(valid, terms, 0) : terms, groups.lists->kernel_offsets());
                         }));
    }
    const Primitive numbers = accumulating(call, require_numbers(call, without_option(items)), true);
    const auto running = [&](const Buffer& part) {
      if (!part) return Buffer();
      // The kernel takes signed integers, which wrap alike.
      const Buffer terms = is_float(part.dtype()) ? part : convert(part, SERRATE_INT64);
      const Buffer sums = prefix_sums(valid ? choose(valid, terms, 0) : terms, groups.lists->kernel_offsets());
      return convert(sums, numbers.dtype.storage);
    };
    Primitive result{numbers.dtype, running(numbers.data), running(numbers.imaginary)};
    if (numbers.dtype.is_time()) {
      const Buffer terms = convert(valid ? choose(valid, numbers.data, 0) : numbers.data, SERRATE_FLOAT64);
      result =
          sum_of_spans(result, prefix_sums(terms, groups.lists->kernel_offsets()), equal(running(is_nat(numbers)), 0));
    }
    return make_option(valid, make_primitive(result));
  });
}

namespace {

Operation with_initial(Operation operation) {
  operation.keywords.insert(operation.keywords.begin() + 1, {"initial", kTable, kNone});
  return operation;
}

const Declare kOperations{
    "Reducers",
    {
        reducer("sum", sum, false,
                "The sum along an axis, or of everything, in an order that is the same on every backend.",
                {"sr.sum([[3, 1, 2], [], [5, 4]], axis=1)", "[6, 0, 9]"}),
        reducer("prod", prod, false, "The product along an axis, or of everything.",
                {"sr.prod([[3, 1, 2], [], [5, 4]], axis=1)", "[6, 1, 20]"}),
        with_initial(reducer("min", min, true, "The smallest value along an axis, skipping NaN.",
                             {"sr.min([[3, 1, 2], [], [5, 4]], axis=1)", "[1, None, 4]"})),
        with_initial(reducer("max", max, true, "The largest value along an axis, skipping NaN.",
                             {"sr.max([[3, 1, 2], [], [5, 4]], axis=1, initial=4)", "[4, None, 5]"})),
        reducer("argmin", argmin, true,
                "The position of the first smallest value, skipping NaN. With `keepdims`, an index for the array.",
                {"sr.argmin([[3, 1, 2], [], [5, 4]], axis=1)", "[1, None, 1]"}),
        reducer("argmax", argmax, true,
                "The position of the first largest value, skipping NaN. With `keepdims`, an index for the array.",
                {"sr.argmax([[3, 1, 2], [], [5, 4]], axis=1, keepdims=True)", "[[0], [None], [0]]"}),
        reducer("any", any, false, "Whether any value along an axis is true.",
                {"sr.any([[False, True], []], axis=1)", "[True, False]"}),
        reducer("all", all, false, "Whether every value along an axis is true.",
                {"sr.all([[False, True], []], axis=1)", "[False, True]"}),
        reducer("count", count, false, "How many values along an axis are not missing.",
                {"sr.count([[0, None, 2], []], axis=1)", "[2, 0]"}),
        reducer("count_nonzero", count_nonzero, false, "How many values along an axis are not zero.",
                {"sr.count_nonzero([[0, None, 2], []], axis=1)", "[1, 0]"}),
        reducer("ptp", ptp, true, "The largest value minus the smallest.",
                {"sr.ptp([[3, 1, 2], [], [5, 4]], axis=1)", "[2, None, 1]"}),
        reducer("nansum", nansum, false, "As `sum`, with NaN counted as missing.",
                {"sr.nansum([1.5, sr.nan, -2.5])", "-1.0"}),
        reducer("nanprod", nanprod, false, "As `prod`, with NaN counted as missing.",
                {"sr.nanprod([1.5, sr.nan, -2.5])", "-3.75"}),
        with_initial(reducer("nanmin", nanmin, true, "As `min`, with NaN counted as missing.",
                             {"sr.nanmin([1.5, sr.nan, -2.5])", "-2.5"})),
        with_initial(reducer("nanmax", nanmax, true, "As `max`, with NaN counted as missing.",
                             {"sr.nanmax([1.5, sr.nan, -2.5])", "1.5"})),
        reducer("nanargmin", nanargmin, true, "As `argmin`, with NaN counted as missing.",
                {"sr.nanargmin([1.5, sr.nan, -2.5])", "2"}),
        reducer("nanargmax", nanargmax, true, "As `argmax`, with NaN counted as missing.",
                {"sr.nanargmax([1.5, sr.nan, -2.5])", "0"}),
        {.name = "cumsum",
         .parameters = {{"array", kRows}, {"axis", kAxis, -1}},
         .summary = "Running sums within lists. A missing value stays, and adds nothing.",
         .example = {"sr.cumsum([[3, 1, 2], [], [5, 4]])", "[[3, 4, 6], [], [5, 9]]"},
         .rows = kAlongAxis,
         .call = calls(cumsum)},
    }};

}  // namespace
}  // namespace serrate
