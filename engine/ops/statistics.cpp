// Means and spreads. All are computed in float64, and spreads from deviations, so nothing overflows or cancels.
#include <algorithm>

#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/grouping.hpp"
#include "ops/table/options.hpp"
#include "ops/ufunc/ufunc.hpp"
#include "runtime/graph/generator.hpp"

namespace serrate {
namespace {

// Has the buffers, which may be null, computed once when any is needed, and not again in each program that reads them.
void store_together(const std::vector<Buffer*>& buffers) {
  std::vector<Buffer> uses(1);
  for (const Buffer* buffer : buffers) {
    if (*buffer) uses.push_back(*buffer);
  }
  for (Buffer* buffer : buffers) {
    if (!*buffer || buffer->constant()) continue;
    uses[0] = *buffer;
    *buffer = defined_later(
        buffer->dtype(), buffer->length(), uses, [own = *buffer] { return own; }, "stored");
  }
}

// Arithmetic on float64 or complex128 numbers, over groups with or without weights.
class Sample {
 public:
  Sample(const Call& call, const Groups& groups, std::optional<Primitive> weight)
      : call_(call), groups_(groups), weight_(std::move(weight)) {
    total_ = weight_ ? plain_sum(*weight_) : Primitive{SERRATE_FLOAT64, convert(groups.count(), SERRATE_FLOAT64)};
  }

  static Primitive widen(const Call& call, const Primitive& x) {
    if (x.dtype.is_time()) call.fail(ErrorKind::type, "it does not apply to " + x.dtype.name());
    return convert(x, promote(x.dtype, SERRATE_FLOAT64));
  }

  Primitive apply(std::string_view name, const Primitive& a, const Primitive& b) const {
    return compute_ufunc(call_, find_ufunc(name), {a}, {b});
  }
  Primitive apply(std::string_view name, const Primitive& a) const { return apply(name, a, a); }
  Primitive times(const Primitive& a, const Primitive& b) const { return apply("multiply", a, b); }
  Primitive over(const Primitive& a, const Primitive& b) const { return apply("divide", a, b); }
  Primitive minus(const Primitive& a, const Primitive& b) const { return apply("subtract", a, b); }
  static Primitive number(const Primitive& like, double value) {
    return {SERRATE_FLOAT64, filled_like(like.data, value)};
  }

  const Primitive& total() const { return total_; }
  Primitive sum(const Primitive& x) const { return plain_sum(weight_ ? times(x, *weight_) : x); }
  Primitive mean(const Primitive& x) const { return over(sum(widen(call_, x)), total_); }

  Primitive deviations(const Primitive& given) const {
    Primitive x = widen(call_, given);
    // Float64 would round a large integer by more than its distance from the others.
    if (given.dtype.is_integer() && given.dtype.bytes() == 8) {
      const Buffer least = groups_.lists->spread(groups_.reduce(SERRATE_REDUCE_MIN, given.data));
      x.data = convert(convert(given.data - least, SERRATE_UINT64), SERRATE_FLOAT64);
    }
    // The second pass removes the rounding of the first mean.
    for (int pass = 0; pass < 2; ++pass) x = minus(x, spread(mean(x)));
    return x;
  }

  // For each item, its group's number. That is stored, so that no item divides or counts for itself.
  Primitive spread(const Primitive& per_group) const {
    Primitive x = per_group;
    if (x.data.length().known() != 1) store_together({&x.data, &x.imaginary});
    return {x.dtype, groups_.lists->spread(x.data), groups_.lists->spread(x.imaginary)};
  }

  Primitive variance(const Primitive& x, double ddof) const {
    const Primitive d = deviations(x);
    const Buffer squares = d.imaginary ? d.data * d.data + d.imaginary * d.imaginary : d.data * d.data;
    const Primitive biased = over(sum({SERRATE_FLOAT64, squares}), total_);
    return ddof == 0 ? biased : times(biased, over(total_, minus(total_, number(total_, ddof))));
  }

 private:
  Primitive plain_sum(const Primitive& x) const {
    return {x.dtype, groups_.reduce(SERRATE_REDUCE_SUM, x.data),
            x.imaginary ? groups_.reduce(SERRATE_REDUCE_SUM, x.imaginary) : Buffer()};
  }

  const Call& call_;
  const Groups& groups_;
  std::optional<Primitive> weight_;
  Primitive total_;
};

using Statistic = std::function<Content(const Sample&, const Primitive&, const Primitive&)>;

// The statistic gets the first and the last of the arrays. An item counts only if no array misses it.
Array summarize(std::string_view name, std::vector<Array> arrays, const StatisticOptions& options,
                const Statistic& statistic) {
  const std::size_t last = arrays.size() - 1;
  if (options.weight) arrays.push_back(*options.weight);
  const Call call(name, arrays);
  for (std::size_t k = 0; k < call.size(); ++k) call.refuse_none(k);
  if (options.ddof != 0 && name != "var" && name != "std") call.fail(ErrorKind::type, "it takes no ddof");
  const auto together = [&call](const Contents& inputs, const Place&) -> Contents {
    const auto is_item = [](const Content& input) { return list_depth(input) == 1 && !validity(input); };
    if (!std::all_of(inputs.begin(), inputs.end(), is_item)) return {};
    Contents columns;
    for (const Content& input : inputs) columns.push_back(make_primitive(require_numbers(call, input)));
    return {make_record(call.device(), inputs[0].length(), columns, std::nullopt)};
  };
  call.array();
  const Content rows = Broadcast{together}.run(call)[0];
  const Reduction how{options.axis, options.keepdims, options.mask_identity.value_or(false)};
  return reduce_along(call, rows, how, [&](Groups groups, const Content& items) {
    std::vector<Primitive> columns(call.size());
    for (std::size_t k = 0; k < columns.size(); ++k) {
      columns[k] = require_numbers(call, items.record() != nullptr ? items.record()->fields[k] : items);
    }
    // Deviations take several passes, and each would gather the items anew.
    if (groups.is_transposed && name != "mean" && name != "moment") {
      std::vector<Buffer*> parts{&groups.present};
      for (Primitive& column : columns) parts.insert(parts.end(), {&column.data, &column.imaginary});
      store_together(parts);
    }
    const auto weight = options.weight ? std::optional(Sample::widen(call, columns.back())) : std::nullopt;
    return statistic(Sample(call, groups, weight), columns[0], columns[last]);
  });
}

// The nan forms mask empty lists by default.
StatisticOptions skipping_nan(StatisticOptions options) {
  if (options.weight) options.weight = nan_to_none(*options.weight);
  options.mask_identity = options.mask_identity.value_or(true);
  return options;
}

}  // namespace

Array mean(const Array& x, const StatisticOptions& options) {
  return summarize("mean", {x}, options,
                   [](const Sample& s, const Primitive& a, const Primitive&) { return make_primitive(s.mean(a)); });
}

Array var(const Array& x, const StatisticOptions& options) {
  return summarize("var", {x}, options, [&options](const Sample& s, const Primitive& a, const Primitive&) {
    return make_primitive(s.variance(a, options.ddof));
  });
}

Array stddev(const Array& x, const StatisticOptions& options) {
  return summarize("std", {x}, options, [&options](const Sample& s, const Primitive& a, const Primitive&) {
    return make_primitive(s.apply("sqrt", s.variance(a, options.ddof)));
  });
}

Array nanmean(const Array& x, const StatisticOptions& options) { return mean(nan_to_none(x), skipping_nan(options)); }
Array nanvar(const Array& x, const StatisticOptions& options) { return var(nan_to_none(x), skipping_nan(options)); }
Array nanstd(const Array& x, const StatisticOptions& options) { return stddev(nan_to_none(x), skipping_nan(options)); }

Array moment(const Array& x, double n, const StatisticOptions& options) {
  const Call call("moment", x);
  const Value exponent(n);
  return summarize("moment", {x}, options, [&](const Sample& s, const Primitive& a, const Primitive&) {
    const Primitive base = Sample::widen(call, a);
    return make_primitive(
        s.mean(compute_ufunc(call, find_ufunc("power"), {base}, {Sample::number(base, n), &exponent})));
  });
}

Array covar(const Array& x, const Array& y, const StatisticOptions& options) {
  return summarize("covar", {x, y}, options, [](const Sample& s, const Primitive& a, const Primitive& b) {
    return make_primitive(s.mean(s.times(s.deviations(a), s.deviations(b))));
  });
}

Array corr(const Array& x, const Array& y, const StatisticOptions& options) {
  return summarize("corr", {x, y}, options, [](const Sample& s, const Primitive& a, const Primitive& b) {
    const Primitive dx = s.deviations(a);
    const Primitive dy = s.deviations(b);
    const Primitive scale = s.apply("sqrt", s.times(s.sum(s.times(dx, dx)), s.sum(s.times(dy, dy))));
    return make_primitive(s.over(s.sum(s.times(dx, dy)), scale));
  });
}

Array linear_fit(const Array& x, const Array& y, const StatisticOptions& options) {
  Array fits = summarize("linear_fit", {x, y}, options, [](const Sample& s, const Primitive& a, const Primitive& b) {
    const Primitive dx = s.deviations(a);
    const Primitive spread = s.sum(s.times(dx, dx));
    const Primitive slope = s.over(s.sum(s.times(dx, s.deviations(b))), spread);
    const Primitive middle = s.mean(a);
    const Primitive intercept_variance =
        s.apply("add", s.apply("reciprocal", s.total()), s.over(s.times(middle, middle), spread));
    const Contents fields{make_primitive(s.minus(s.mean(b), s.times(slope, middle))), make_primitive(slope),
                          make_primitive(s.apply("sqrt", intercept_variance)),
                          make_primitive(s.apply("sqrt", s.over(s.total(), s.times(s.total(), spread))))};
    return make_record(fields[0].device(), fields[0].length(), fields,
                       {{"intercept", "slope", "intercept_error", "slope_error"}}, {"__record__", "LinearFit"});
  });
  // As in Awkward, the records are outermost, and any lists and options lie inside their fields.
  if (fits.is_scalar()) return fits;
  return zip(unzip(fits), {.record = {fits.fields(), "LinearFit"}, .depth_limit = 1});
}

Array softmax(const Array& x, const ReduceOptions& options) {
  const Call call("softmax", x);
  if (options.initial) call.fail(ErrorKind::type, "it takes no initial value");
  Array result =
      map_along(call, call.array(), options.axis.value_or(-1), [&call](const Groups& given, const Content& items) {
        const Groups groups = given.only(validity(items));
        const Primitive numbers = require_numbers(call, without_option(items));
        const Sample s(call, groups, std::nullopt);
        // Shifting by the largest changes nothing but keeps the exponentials finite.
        const Primitive wide = Sample::widen(call, numbers);
        const Primitive powers =
            s.apply("exp", s.minus(wide, s.spread({SERRATE_FLOAT64, groups.reduce(SERRATE_REDUCE_MAX, wide.data)})));
        const Primitive shares = s.over(powers, s.spread(s.sum(powers)));
        return make_option(validity(items), make_primitive(convert(shares, float_for(numbers.dtype))));
      });
  if (!options.mask_identity.value_or(false)) return result;
  if (resolve_axis(call[0], options.axis.value_or(-1)) != resolve_axis(call[0], -1)) {
    call.fail(ErrorKind::value, "mask_identity applies only along the innermost axis");
  }
  return mask(result, count(x, {.axis = -1, .keepdims = options.keepdims, .mask_identity = true}) > 0);
}

namespace {

StatisticOptions statistic_options(const Arguments& a) {
  return {a.get<std::optional<Array>>("weight"), a.get<std::optional<double>>("ddof").value_or(0), a.get<Axis>("axis"),
          a.get<bool>("keepdims"), a.get<std::optional<bool>>("mask_identity")};
}

// For a function of `x`, one more argument and the options.
template <class Second>
auto calls_with_second(Array (*function)(const Array&, Second, const StatisticOptions&)) {
  return [function](const Arguments& a) {
    return Object{function(a.at<Array>(0), a.at<std::remove_cvref_t<Second>>(1), statistic_options(a))};
  };
}

// Each also takes (axis=None, *, keepdims=False, mask_identity=`masks`).
Operation statistic(std::string_view name, std::vector<Parameter> parameters, bool masks, std::string summary,
                    Example example, std::function<Object(const Arguments&)> call) {
  parameters.push_back({"axis", kAxis, kNone});
  return {.name = name,
          .parameters = std::move(parameters),
          .keywords = {{"keepdims", kFlag, false}, {"mask_identity", kFlag, masks}},
          .returns = {"Array", {{kOverEverything, name == "linear_fit" ? "Record" : "Scalar"}}},
          .summary = std::move(summary),
          .example = std::move(example),
          .rows = {.numpy_rule = true, .along_axis = true},
          .call = std::move(call)};
}

Object call_softmax(const Arguments& a) {
  if (!a.get<Axis>("axis")) throw Error(ErrorKind::value, "softmax: it needs an axis");
  return {softmax(a.get<Array>("x"), reduce_options(a))};
}

const Parameter kX{"x", kRows};
const Parameter kY{"y", kRows};
const Parameter kWeight{"weight", kRows, kNone};
const Parameter kDdof{"ddof", kReal, 0};

const Declare kOperations{
    "Statistics",
    {
        statistic("mean", {kX, kWeight}, false, "The mean along an axis, optionally weighted, in float64.",
                  {"sr.mean([1, 3], weight=[3, 1])", "1.5"}, calls(mean, statistic_options)),
        statistic("var", {kX, kWeight, kDdof}, false, "The variance along an axis, optionally weighted, in float64.",
                  {"sr.var([[3, 1, 2], [], [5, 4]], ddof=1)", "2.5"}, calls(var, statistic_options)),
        statistic("std", {kX, kWeight, kDdof}, false,
                  "The standard deviation along an axis, optionally weighted, in float64.",
                  {"sr.std([[1, 3], [5]], axis=1)", "[1.0, 0.0]"}, calls(stddev, statistic_options)),
        statistic("nanmean", {kX, kWeight}, true, "As `mean`, with NaN counted as missing.",
                  {"sr.nanmean([1.5, sr.nan, -2.5])", "-0.5"}, calls(nanmean, statistic_options)),
        statistic("nanvar", {kX, kWeight, kDdof}, true, "As `var`, with NaN counted as missing.",
                  {"sr.nanvar([1.5, sr.nan, -2.5])", "4.0"}, calls(nanvar, statistic_options)),
        statistic("nanstd", {kX, kWeight, kDdof}, true, "As `std`, with NaN counted as missing.",
                  {"sr.nanstd([1.5, sr.nan, -2.5])", "2.0"}, calls(nanstd, statistic_options)),
        statistic("moment", {kX, {"n", kReal}, kWeight}, false,
                  "The mean of `x**n` along an axis, optionally weighted.",
                  {"sr.moment([[3, 1, 2], [], [5, 4]], 2)", "11.0"}, calls_with_second(moment)),
        statistic("covar", {kX, kY, kWeight}, false, "The covariance of two arrays along an axis.",
                  {"sr.covar([1, 3], [2, 6])", "2.0"}, calls_with_second(covar)),
        statistic("corr", {kX, kY, kWeight}, false, "The correlation of two arrays along an axis.",
                  {"sr.corr([1, 3], [6, 2])", "-1.0"}, calls_with_second(corr)),
        statistic("linear_fit", {kX, kY, kWeight}, false,
                  "Records of a least-squares line: `intercept`, `slope`, `intercept_error` and `slope_error`.",
                  {"sr.linear_fit([0, 0, 2, 2], [1, 1, 5, 5]).slope", "2.0"}, calls_with_second(linear_fit)),
        {.name = "softmax",
         .parameters = {kX, {"axis", kAxis, -1}},
         .keywords = {{"keepdims", kFlag, false}, {"mask_identity", kFlag, false}},
         .summary = "`exp(x)`, divided by its sum along an axis.",
         .example = {"sr.softmax([[1, 1], [0]])", "[[0.5, 0.5], [1.0]]"},
         .rows = kAlongAxis,
         .call = call_softmax},
    }};

}  // namespace
}  // namespace serrate
