#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <serrate/histogram.hpp>
#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/histogram.hpp>

#include "layout/value_text.hpp"
#include "ops/broadcast.hpp"
#include "ops/exact_sum.hpp"
#include "ops/grouping.hpp"
#include "ops/ordering.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kLimbs = SERRATE_WEIGHT_LIMBS;
// A gigabyte of counts or of limbs.
constexpr int64_t kMostSlotWords = int64_t{1} << 27;
constexpr int kSumExponent = -1074;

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
      search(key(upload(call.device(), host_items(edges, SERRATE_FLOAT64))), {}, key(values), {}, true);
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
  const auto fill = [&](const Selection& part) {
    const HostItems slots = read(fill_bins(part.from(samples.values), part.from(samples.weights),
                                           part.from(samples.present), {bins, edges.front(), edges.back()}));
    return Histogram(edges, width > 1, {slots.as<int64_t>(), slots.as<int64_t>() + slots.length});
  };
  const Length& length = samples.values.length();
  if (width == 1) return fill(Selection::range(0, length));
  const auto from = [&](int64_t start) {
    return fill(Selection::range(start, std::min(length.get() - start, SERRATE_MAX_WEIGHTED_LENGTH)));
  };
  Histogram total = from(0);
  for (int64_t start = SERRATE_MAX_WEIGHTED_LENGTH; start < length.get(); start += SERRATE_MAX_WEIGHTED_LENGTH) {
    total = total + from(start);
  }
  return total;
}

Histogram::Histogram(std::vector<double> edges, bool weighted, std::vector<int64_t> slots)
    : edges_(std::move(edges)), weighted_(weighted), slots_(std::move(slots)) {
  for (std::size_t slot = 0; weighted_ && slot < slots_.size(); slot += kLimbs) {
    carry_limbs(std::span(slots_).subspan(slot + sdk::kSumLimb, sdk::kSumLimbs));
    carry_limbs(std::span(slots_).subspan(slot + sdk::kSquareLimb, sdk::kSquareLimbs));
  }
}

double Histogram::sum(std::size_t slot) const {
  if (!weighted_) return static_cast<double>(slots_[slot]);
  const sdk::DefaultFloatMode mode;
  const auto limbs = std::span(slots_).subspan(slot * kLimbs, kLimbs);
  const bool up = limbs[sdk::kPositiveInfinityLimb] != 0;
  const bool down = limbs[sdk::kNegativeInfinityLimb] != 0;
  if (limbs[sdk::kNanLimb] != 0 || (up && down)) return sdk::canonical_nan<double>();
  if (up || down) return up ? HUGE_VAL : -HUGE_VAL;
  return round_limbs(limbs.subspan(sdk::kSumLimb, sdk::kSumLimbs), kSumExponent);
}

std::vector<double> Histogram::counts() const {
  std::vector<double> counts;
  for (std::size_t slot = 1; slot < edges_.size(); ++slot) counts.push_back(sum(slot));
  return counts;
}

std::vector<double> Histogram::variances() const {
  if (!weighted_) return counts();
  const sdk::DefaultFloatMode mode;
  std::vector<double> variances;
  for (std::size_t slot = 1; slot < edges_.size(); ++slot) {
    const auto limbs = std::span(slots_).subspan(slot * kLimbs, kLimbs);
    const bool infinite = limbs[sdk::kPositiveInfinityLimb] != 0 || limbs[sdk::kNegativeInfinityLimb] != 0;
    variances.push_back(limbs[sdk::kNanLimb] != 0 ? sdk::canonical_nan<double>()
                        : infinite                ? HUGE_VAL
                                                  : round_limbs(limbs.subspan(sdk::kSquareLimb), 2 * kSumExponent));
  }
  return variances;
}

double Histogram::underflow() const { return sum(0); }
double Histogram::overflow() const { return sum(edges_.size()); }

// Every count becomes that many weights of 1.
Histogram Histogram::as_weighted() const {
  if (weighted_) return *this;
  std::vector<int64_t> limbs(slots_.size() * kLimbs);
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    sdk::add_weight(1.0, [&](int limb, int64_t amount) {
      limbs[slot * kLimbs + limb] += amount * (slots_[slot] & 0xffffffff);
      limbs[slot * kLimbs + limb + 1] += amount * (slots_[slot] >> 32);
    });
  }
  return {edges_, true, std::move(limbs)};
}

Histogram Histogram::operator+(const Histogram& other) const {
  if (edges_ != other.edges_) throw Error(ErrorKind::value, "histograms with different edges cannot be added");
  if (weighted_ != other.weighted_) return as_weighted() + other.as_weighted();
  std::vector<int64_t> slots(slots_.size());
  std::transform(slots_.begin(), slots_.end(), other.slots_.begin(), slots.begin(), std::plus());
  return {edges_, weighted_, std::move(slots)};
}

Value Histogram::to_value() const {
  const auto at = [this](std::size_t slot) { return weighted_ ? Value(sum(slot)) : Value(slots_[slot]); };
  Value::List counts;
  for (std::size_t slot = 1; slot < edges_.size(); ++slot) counts.push_back(at(slot));
  Value::Record record{{"counts", counts},
                       {"edges", Value::List(edges_.begin(), edges_.end())},
                       {"underflow", at(0)},
                       {"overflow", at(edges_.size())}};
  if (weighted_) {
    const std::vector<double> squares = variances();
    record.emplace_back("variances", Value::List(squares.begin(), squares.end()));
  }
  return record;
}

}  // namespace serrate
