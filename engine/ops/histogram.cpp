#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <serrate/histogram.hpp>
#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/histogram.hpp>

#include "layout/value_text.hpp"
#include "ops/broadcast.hpp"
#include "ops/grouping.hpp"
#include "ops/histogram_bins.hpp"
#include "ops/ordering.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kLimbs = SERRATE_WEIGHT_LIMBS;
// A gigabyte of counts or of limbs.
constexpr int64_t kMostSlotWords = int64_t{1} << 27;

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
    if (inputs[0].primitive() == nullptr || inputs[1].primitive() == nullptr) return {};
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
Buffer find_slots(const Call& call, const Buffer& given, const std::vector<double>& edges) {
  const auto key = [&call](const Buffer& numbers) { return Keys(call, make_numbers(numbers)).integers(); };
  const Buffer values = convert(given, SERRATE_FLOAT64);
  const Buffer slots =
      search(key(upload_literal(call.device(), host_items(edges, SERRATE_FLOAT64))), {}, key(values), {}, true);
  return choose(differs(values, values), -1, choose(equal(values, edges.back()), std::ssize(edges) - 1, slots));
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
    samples.values = find_slots(call, samples.values, edges);
  }
  return HistogramBins::waiting(edges, options.weights.has_value(),
                                fill_bins(samples.values, samples.weights, samples.present, {bins, edges.front(), edges.back()}));
}

}  // namespace serrate
