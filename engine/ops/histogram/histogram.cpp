#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <serrate/histogram.hpp>
#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/histogram.hpp>

#include "layout/logical/decimal.hpp"
#include "layout/value_text.hpp"
#include "ops/broadcast.hpp"
#include "ops/grouping.hpp"
#include "ops/histogram/bins.hpp"
#include "ops/order/lookup.hpp"
#include "ops/table/operation.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kLimbs = SERRATE_WEIGHT_LIMBS;

struct Samples {
  Buffer values;
  Buffer weights;
  Buffer present;
};

Samples collect(const Call& call) {
  const auto reals = [&call](const Content& items) {
    const Primitive numbers = require_numbers(call, items);
    if (numbers.dtype.family != Dtype::Family::real)
      call.fail(ErrorKind::type, "it does not apply to " + numbers.dtype.name());
    return numbers.dtype.is_float() ? numbers.data : convert(numbers.data, SERRATE_FLOAT64);
  };
  if (call.size() == 1) {
    const Content items = all_items(call[0]);
    return {reals(without_option(items)), {}, validity(items)};
  }
  const auto pair = [&](const Contents& inputs, const Place&) -> Contents {
    const auto is_numbers = [](const Content& input) { return input.primitive() != nullptr || decimal_type(input); };
    if (!std::ranges::all_of(inputs, is_numbers)) return {};
    const Contents columns{make_numbers(convert(reals(inputs[0]), SERRATE_FLOAT64)),
                           make_numbers(convert(reals(inputs[1]), SERRATE_FLOAT64))};
    return {make_record(call.device(), inputs[0].length(), columns, std::nullopt)};
  };
  const Content items = all_items(Broadcast{.action = pair, .enters_records = false}.run(call)[0]);
  const Contents columns = without_option(items).record()->fields;
  return {columns[0].primitive()->data, columns[1].primitive()->data, validity(items)};
}

std::pair<double, double> find_range(const Samples& samples) {
  const auto extreme = [&samples](serrate_reducer reducer) {
    const Buffer values = convert(samples.values, SERRATE_FLOAT64);
    return *read(reduce(reducer, values, {}, both(samples.present, equal(values, values)))).as<double>();
  };
  const std::pair range{extreme(SERRATE_REDUCE_MIN), extreme(SERRATE_REDUCE_MAX)};
  return range.first > range.second ? std::pair{0.0, 1.0} : range;
}

std::vector<double> equal_edges(const Call& call, int64_t bins, std::pair<double, double> range) {
  auto [low, high] = range;
  if (!std::isfinite(high - low) || low > high) {
    call.fail(ErrorKind::value,
              fmt::format("the range from {} to {} is not finite and increasing", float_text(low), float_text(high)));
  }
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  const sdk::UniformBins uniform(bins, low, high);
  std::vector<double> edges;
  for (int64_t k = 0; k <= bins; ++k) edges.push_back(uniform.edge(k));
  if (std::adjacent_find(edges.begin(), edges.end(), std::greater_equal()) != edges.end() ||
      !std::isfinite(uniform.scale)) {
    call.fail(ErrorKind::value, fmt::format("the range is too narrow for {} bins", bins));
  }
  return edges;
}

// Each value's slot among explicit edges, of which the last belongs to the last bin.
Buffer find_slots(const Buffer& values, std::vector<double> edges) {
  const bool has_overflow = edges.back() < HUGE_VAL;
  edges.back() = std::nextafter(edges.back(), HUGE_VAL);
  const Buffer slots =
      rank_among(std::span(edges).first(edges.size() - (has_overflow ? 0 : 1)), convert(values, SERRATE_FLOAT64));
  return choose(differs(values, values), -1, slots);
}

}  // namespace

Histogram histogram(const Array& x, const HistogramOptions& options) {
  const Call call("histogram", options.weights ? std::vector{x, *options.weights} : std::vector{x});
  const sdk::DefaultFloatMode mode;
  Samples samples = collect(call);
  const auto* given = std::get_if<std::vector<double>>(&options.bins);
  const int64_t bins = given != nullptr ? std::ssize(*given) - 1 : std::get<int64_t>(options.bins);
  const int64_t width = options.weights ? kLimbs : 1;
  if (bins < 1 || bins > kMostSlotWords / width) {
    call.fail(ErrorKind::value, fmt::format("there must be from 1 to {} bins, not {}", kMostSlotWords / width, bins));
  }
  const std::vector<double> edges =
      given != nullptr ? *given : equal_edges(call, bins, options.range ? *options.range : find_range(samples));
  if (given != nullptr) {
    const auto out_of_order = [](double a, double b) { return !(a <= b); };
    if (std::adjacent_find(edges.begin(), edges.end(), out_of_order) != edges.end()) {
      call.fail(ErrorKind::value, "the edges must not decrease");
    }
    samples.values = find_slots(samples.values, edges);
  }
  return HistogramBins::waiting(
      edges, options.weights.has_value(),
      fill_bins(samples.values, samples.weights, samples.present, {bins, edges.front(), edges.back()}));
}

namespace {

std::vector<double> reals(const Arguments& a, std::string_view name) {
  const auto given = a.get<Value>(name);
  const auto* tuple = given.get_if<Value::Tuple>();
  const Value::List* items = tuple != nullptr ? &tuple->items : given.get_if<Value::List>();
  std::vector<double> numbers;
  if (items == nullptr) return numbers;
  for (const Value& item : *items) numbers.push_back(Object{item}.to_real());
  return numbers;
}

bool counts_its_bins(const Arguments& a) {
  const auto* bins = a["bins"].get_if<Array>();
  return bins != nullptr && bins->is_scalar();
}

Object call_histogram(const Arguments& a) {
  HistogramOptions options{.weights = a.get<std::optional<Array>>("weights")};
  if (counts_its_bins(a)) {
    options.bins = a.get<int64_t>("bins");
  } else {
    options.bins = reals(a, "bins");
  }
  if (!a["range"].is_none()) {
    const std::vector<double> range = reals(a, "range");
    if (range.size() != 2) a.fail("range must be two numbers, as in (0, 200)");
    options.range = {range[0], range[1]};
  }
  return {histogram(a.get<Array>("x"), options)};
}

void check_histogram(const Arguments& a) {
  if (counts_its_bins(a) && a["range"].is_none()) {
    refuse_split("histogram needs range= or edges, or each part would have its own bins");
  }
}

const Declare kOperations{
    "Histograms",
    {
        {.name = "histogram",
         .parameters = {{"x", kRows}, {"bins", kOther, 10, "ArrayLike"}, {"range", kOther, kNone, "Iterable[Number]"}},
         .keywords = {{"weights", kRows, kNone}},
         .returns = {"Histogram"},
         .summary =
             "A histogram of all the numbers, binned as NumPy bins float64. `bins` is a count or the edges. "
             "Missing values and NaN are not counted. With `range` or edges it is filled when first read, so that "
             "`materialize` can fill many together.",
         .example = {"sr.histogram([[3, 1, 2], [], [5, 4]], bins=2, range=(0, 4)).counts", "[1, 3]"},
         .rows = {.numpy_rule = true, .check = check_histogram, .share = Share::counts},
         .call = call_histogram},
    }};

}  // namespace
}  // namespace serrate
