// Each entry's bin is an expression of its values, which fuses into the histogram kernel.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <serrate/hist.hpp>
#include <serrate/sdk/boundary.hpp>

#include "base/text.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/grouping.hpp"
#include "ops/histogram/bins.hpp"
#include "ops/order/keys.hpp"
#include "physics/corrections/tables.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate::hist {
namespace {

using std::int64_t;

// An axis's own bins, without its flows.
struct Shape {
  int64_t bins = 0;
  Flow flow;

  int64_t extent() const { return bins + (flow.underflow ? 1 : 0) + (flow.overflow ? 1 : 0); }
};

void require(bool is_met, const char* message) {
  if (!is_met) throw Error(ErrorKind::value, message);
}

Shape shape_of(const Regular& axis) {
  require(axis.bins > 0 && axis.bins <= INT32_MAX, "a regular axis needs from 1 to 2147483647 bins");
  require(std::isfinite(axis.stop - axis.start) && axis.start != axis.stop,
          "a regular axis needs a start and a stop that are finite and differ");
  return {axis.bins, axis.flow};
}

Shape shape_of(const Variable& axis) {
  const auto out_of_order = [](double a, double b) { return !(a < b); };
  require(axis.edges.size() > 1 && std::ranges::adjacent_find(axis.edges, out_of_order) == axis.edges.end(),
          "a variable axis needs two edges or more, each above the one before");
  return {std::ssize(axis.edges) - 1, axis.flow};
}

Shape shape_of(const Integer& axis) {
  require(INT32_MIN <= axis.start && axis.start < axis.stop && axis.stop <= INT32_MAX,
          "an integer axis needs a start below its stop, both of 32 bits");
  return {axis.stop - axis.start, axis.flow};
}

Shape shape_of(const Boolean& /*axis*/) { return {2, {false, false}}; }
Shape shape_of(const Category& axis) { return {std::ssize(axis.categories), {false, axis.overflow}}; }

Shape shape_of_any(const Axis& axis) {
  return std::visit([](const auto& kind) { return shape_of(kind); }, axis);
}

Buffer reals(const Call& call, const Content& items) {
  const Primitive numbers = require_numbers(call, items);
  if (numbers.dtype.family != Dtype::Family::real) {
    call.fail(ErrorKind::type, "it needs real numbers, not " + type_of(items));
  }
  return convert(numbers.data, SERRATE_FLOAT64);
}

Buffer integers(const Call& call, const Content& items) {
  const Primitive numbers = require_numbers(call, items, SERRATE_INT64);
  if (numbers.dtype.family != Dtype::Family::real || numbers.dtype.is_float()) {
    call.fail(ErrorKind::type, fmt::format("an integer, boolean or integer category axis needs integers, not {}; "
                                           "convert them with values_astype, or use a regular axis",
                                           type_of(items)));
  }
  const Buffer wrapped = convert(numbers.data, SERRATE_INT64);
  return numbers.data.dtype() == SERRATE_UINT64 ? choose(wrapped < 0, INT64_MAX, wrapped) : wrapped;
}

// Each of these gives an item's bin: -1 for the underflow, and the number of bins for the overflow.

Buffer find_bins(const Call& call, const Regular& axis, const Content& items) {
  // The order of these roundings decides the bin of a value next to an edge.
  const Buffer fraction = (reals(call, items) - axis.start) / (axis.stop - axis.start);
  const Buffer inside = convert(fraction * static_cast<double>(axis.bins), SERRATE_INT64);
  const Buffer bins = choose(fraction < 1.0, choose(fraction < 0.0, -1, inside), axis.bins);
  return axis.flow.overflow ? bins : choose(equal(fraction, 1.0), axis.bins - 1, bins);
}

Buffer find_bins(const Call& call, const Variable& axis, const Content& items) {
  const Buffer x = reals(call, items);
  const Buffer bins = corrections::rank_in<double>({axis.edges}, filled(x.device(), 0, x.length()), x) - 1;
  return axis.flow.overflow ? bins : choose(equal(x, axis.edges.back()), std::ssize(axis.edges) - 2, bins);
}

Buffer find_bins(const Call& call, const Integer& axis, const Content& items) {
  return lesser(greater(integers(call, items), axis.start - 1), axis.stop) - axis.start;
}

Buffer find_bins(const Call& call, const Boolean& /*axis*/, const Content& items) {
  return choose(equal(integers(call, items), 0), 0, 1);
}

Buffer find_bins(const Call& call, const Category& axis, const Content& items) {
  const int64_t count = std::ssize(axis.categories);
  if (count == 0) return filled(call.device(), 0, items.length());
  const Content table = from_list(axis.categories, Backend(call.device())).state().content;
  if (table.is_string() && !are_mergeable(table, items, false)) {
    call.fail(ErrorKind::type, "a string category axis needs strings, not " + type_of(items));
  }
  const Content needles = table.is_string() ? items : make_numbers(integers(call, items));
  const Buffer keys = Keys(call, merge({table, needles}, false)).integers();
  const Buffer known = slice(keys, 0, count);
  const Buffer wanted = slice(keys, count, items.length());
  const Buffer rank = lesser(search(sort_values(known, {}), {}, wanted, {}, false), count - 1);
  const Buffer bins = gather(sort_ranks(known, {}), rank);
  return choose(equal(gather(known, bins), wanted), bins, count);
}

// Puts each innermost list in a tuple, which broadcasting treats as one item.
Array as_vectors(const Array& weight, int64_t cells) {
  const Call call("fill", weight);
  if (call.is_scalar(0) || call[0].least_depth() < 2) {
    call.fail(ErrorKind::type, fmt::format("each weight must be a list of {}, not {}", cells, type_of(call[0])));
  }
  return at_lists(call, call[0], -1, [&](const Content& content, const Place& place) {
    const Lists& lists = *content.list()->lists;
    if (const auto bad = lists.size() == cells ? std::nullopt : place.first(differs(lists.counts(), cells))) {
      call.fail(ErrorKind::value, fmt::format("{} has {}, but the histogram takes {}", place.describe(*bad),
                                              counted(item(lists.counts(), *bad).get(), "weight"), cells));
    }
    return make_record(call.device(), content.length(), {content}, std::nullopt);
  });
}

// A flat tuple with a field for each operand. The tuple and its fields may be options.
Content entries_of(const Call& call) {
  const auto pair = [&call](const Contents& inputs, const Place& /*place*/) -> Contents {
    if (std::ranges::any_of(inputs, [](const Content& input) { return list_depth(input) != 1; })) return {};
    return {make_record(call.device(), inputs[0].length(), inputs, std::nullopt)};
  };
  Content entries = all_items(Broadcast{.action = pair, .right = false}.run(call)[0]);
  if (without_option(entries).record() == nullptr) {
    call.fail(ErrorKind::type, "the values are of several types; give them one with enforce_type");
  }
  return entries;
}

}  // namespace

int64_t extent(const Axis& axis) { return shape_of_any(axis).extent(); }

Histogram fill(const std::vector<Axis>& axes, const std::vector<Array>& values, const FillOptions& options) {
  require(axes.size() == values.size(), "fill: it needs one array for each axis");
  require(options.weight || (options.cells == 0 && !axes.empty()), "fill: it needs a weight");
  require(options.cells >= 0, "fill: the number of cells cannot be negative");
  std::vector<Array> operands = values;
  if (options.weight)
    operands.push_back(options.cells > 0 ? as_vectors(*options.weight, options.cells) : *options.weight);
  const Call call("fill", operands);
  const sdk::DefaultFloatMode mode;
  const Content entries = entries_of(call);
  Buffer present = validity(entries);
  Contents columns = without_option(entries).record()->fields;
  for (Content& column : columns) {
    present = both(present, validity(column));
    column = without_option(column);
  }

  const int64_t most = kMostSlotWords / (options.weight ? SERRATE_WEIGHT_LIMBS : 1);
  int64_t size = 1;
  const auto widen = [&](int64_t by) {
    if (by > most / size) {
      call.fail(ErrorKind::value, fmt::format("it can fill at most {} bins at once, with their flows; use fewer, or "
                                              "fill a hist.Hist, whose sums are smaller but not exact",
                                              most));
    }
    size *= std::max<int64_t>(by, 1);
  };
  Buffer bins = filled(call.device(), 0, entries.length());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const Shape shape = shape_of_any(axes[k]);
    widen(shape.extent());
    const Buffer found = std::visit([&](const auto& axis) { return find_bins(call, axis, columns[k]); }, axes[k]);
    if (!shape.flow.underflow) present = both(present, found >= 0);
    if (!shape.flow.overflow) present = both(present, found < shape.bins);
    const Buffer position = shape.flow.underflow ? found + 1 : found;
    bins = k == 0 ? position : bins * shape.extent() + position;
  }
  if (options.cells > 0) {
    widen(options.cells);
    const List vectors = as_lists(columns.back().record()->fields[0]).value_or(List{});
    bins = vectors.lists->spread(bins) * options.cells + vectors.lists->ranks();
    present = both(vectors.lists->spread(present), validity(vectors.content));
    columns.back() = without_option(vectors.content);
  }

  std::vector<double> edges(size + 1);
  std::iota(edges.begin(), edges.end(), 0.0);
  const Buffer weights = options.weight ? reals(call, columns.back()) : Buffer();
  // The kernel's first slot is an underflow of its own.
  const Buffer output = fill_bins(bins + 1, weights, present, {size, 0, edges.back()});
  return HistogramBins::waiting(std::move(edges), options.weight.has_value(), output);
}

}  // namespace serrate::hist
