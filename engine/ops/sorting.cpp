// Sorting, and what follows from it: runs, distinct values, groups and quantiles.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/grouping.hpp"
#include "ops/ordering.hpp"
#include "ops/table/options.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

bool is_plain(const Content& items) { return items.primitive() != nullptr && !items.primitive()->imaginary; }

Content sort_items(const Call& call, const Lists& lists, const Content& items, bool descending) {
  if (is_plain(items)) {
    const Primitive& numbers = *items.primitive();
    return make_primitive({numbers.dtype, sort_values(numbers.data, lists.kernel_offsets(), descending)},
                          items.parameters());
  }
  // As in Awkward, each field sorts on its own.
  if (const Content records = without_option(items); records.record() != nullptr) {
    const Buffer valid = validity(items);
    Contents fields;
    for (const Content& field : records.children()) {
      const Content sorted = sort_items(call, lists, make_option(valid, field), descending);
      fields.push_back(validity(field) ? sorted : without_option(sorted));
    }
    return make_option(valid ? sort_values(valid, lists.kernel_offsets(), true) : valid,
                       with_fields(records, items.length(), fields));
  }
  return take(items, Keys(call, items).order(lists, descending));
}

// Only a union of numbers and booleans has an order.
Content without_unions(const Call& call) {
  return rewrite(call.array(), [&call](const Content& content) {
    const Union* node = content.as_union();
    if (node == nullptr) return Content();
    Content merged = unite_exactly(node->tags, node->branches, true);
    if (merged.as_union() != nullptr)
      call.fail(ErrorKind::type, "there is no order among items of " + type_of(content));
    return merged;
  });
}

// One quantile of each group, by NumPy's linear method. The median is the mean of the middle two, as NumPy has it.
Buffer quantile_of(const Lists& lists, const Buffer& sorted, std::optional<double> q) {
  const Buffer last = lists.counts() - 1;
  const Buffer place = convert(last, SERRATE_FLOAT64) * q.value_or(0.5);
  const Buffer floor = compute(SERRATE_OP_FLOOR, place);
  const Buffer rank = convert(floor, SERRATE_INT64);
  const Buffer low = gather(sorted, lists.starts() + rank);
  const Buffer high = gather(sorted, lists.starts() + lesser(rank + 1, last));
  const Buffer part = convert(place - floor, low.dtype() == SERRATE_FLOAT64 ? SERRATE_FLOAT64 : SERRATE_FLOAT32);
  const Buffer between =
      q ? select(part < 0.5, low + (high - low) * part, high - (high - low) * (-part + 1)) : (low + high) / 2;
  const Buffer first = gather(sorted, lists.starts());
  const Buffer result = select(equal(part, 0) | equal(low, high), low, between);
  return convert(choose((last < 0) | differs(first, first), __builtin_nan(""), result), sorted.dtype());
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
    const Buffer sorted = sort_values(values, kept.lists->kernel_offsets());
    std::vector<Buffer> results{slice(sorted, 0, 0)};
    for (const std::optional<double>& q : qs) results.push_back(quantile_of(*kept.lists, sorted, q));
    if (!as_list) return make_numbers(results[1]);
    const ListsPtr lists = Lists::regular(call.device(), std::ssize(qs), kept.lists->count());
    return make_list(lists, make_numbers(gather(join(results), lists->ranks() * lists->count() + lists->parents())));
  });
}

// Awkward's sorts make every dimension variable. Plain lists of numbers are spared the call.
Array with_variable_lists(const Array& x) {
  const Content* items = &x.state().content;
  while (*items && items->list() != nullptr && !items->list()->lists->size()) items = &items->list()->content;
  return *items && items->primitive() != nullptr && !x.is_scalar() ? x : from_regular(x, std::nullopt);
}

}  // namespace

Array sort(const Array& x, const SortOptions& options) {
  const Call call("sort", with_variable_lists(x));
  if (call[0].as_union() != nullptr && x.length() == 0) return x;
  const auto in_order = [&](const Groups& groups, const Content& items) {
    return sort_items(call, *groups.lists, items, !options.ascending);
  };
  return map_along(call, without_unions(call), options.axis, in_order, true);
}

Array argsort(const Array& x, const SortOptions& options) {
  const Call call("argsort", with_variable_lists(x));
  return map_along(call, without_unions(call), options.axis, [&](const Groups& groups, const Content& items) {
    const Lists& lists = *groups.lists;
    const bool descending = !options.ascending;
    const Buffer starts = lists.spread(lists.starts());
    const Buffer ranks = is_plain(items) ? sort_ranks(items.primitive()->data, lists.kernel_offsets(), descending)
                                         : Keys(call, items).order(lists, descending) - starts;
    if (groups.position) return make_numbers(gather(groups.position, starts + ranks));
    return fitted(make_numbers(ranks), groups.lists, groups.lists);
  });
}

Array unique(const Array& x, Axis axis) {
  const Call call("unique", x);
  const Content content = axis ? call.array() : all_items(call.array());
  return at_lists(call, content, axis.value_or(0), [&call](const Content& lists, const Place& place) {
    const List list = as_lists(lists, place.live).value_or(List{});
    if (list.content.most_depth() > 1) call.fail(ErrorKind::value, "the axis must be the innermost, or None");
    const Keys keys(call, list.content);
    const Buffer order = keys.order(*list.lists);
    const Lists::Packing kept = list.lists->filter(keys.starts_run(*list.lists, order, true));
    return make_list(kept.lists, take(list.content, kept.items.from(order)));
  });
}

Array run_lengths(const Array& x) {
  const Call call("run_lengths", x);
  return at_lists(call, call.array(), -1, [&call](const Content& lists, const Place& place) {
    const List list = as_lists(lists, place.live).value_or(List{});
    const auto [runs, groups] = split_runs(*list.lists, Keys(call, list.content).starts_run(*list.lists, {}, false));
    return make_list(groups, make_numbers(runs->counts()));
  });
}

Array group_by(const Array& x, const Array& key) {
  const Call call("group_by", {x, key});
  const auto action = [&call](const Contents& inputs, const Place& place) -> Contents {
    if (inputs[1].dimension() == nullptr || list_depth(inputs[1]) != 2) return {};
    if (inputs[0].dimension() == nullptr && (validity(inputs[0]) || inputs[0].as_union() != nullptr)) return {};
    if (inputs[0].dimension() == nullptr) call.fail(ErrorKind::value, "the key has more dimensions than the array");
    const List rows = as_lists(inputs[0], place.live).value_or(List{});
    const List labels = as_lists(inputs[1], place.live).value_or(List{});
    require_matching(*rows.lists, *labels.lists, place, ErrorKind::value,
                     [](const std::string& where, const std::string& items, int64_t count) {
                       return fmt::format("group_by: {} has {} and the key has {}", where, items, count);
                     });
    const Keys keys(call, labels.content);
    const Buffer order = keys.order(*labels.lists);
    const auto [runs, groups] = split_runs(*labels.lists, keys.starts_run(*labels.lists, order, true));
    return {make_list(groups, make_list(runs, take(rows.content, order)))};
  };
  const Contents wholes{as_one_list(call.array(0)), as_one_list(call.array(1))};
  return unwrap_item(Broadcast{.action = action, .right = false}.step(call, wholes, {.depth = 0})[0]);
}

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

// Sorts are always stable, so `stable` is only checked.
SortOptions sort_options(const Arguments& a) {
  a.get<bool>("stable");
  return {a.get<Axis>("axis"), a.get<bool>("ascending")};
}

// Only a ragged key groups within each row.
void check_group_by(const Arguments& a) {
  const SplitOperand key = operand_of(a["key"]);
  if (!key.is_rows || !operand_of(a["array"]).is_rows || list_depth(key.content) < 2) needs_all_rows(a);
}

Object call_quantile(const Arguments& a) {
  return {quantile(a.get<Array>("array"), a.get<Array>("q"), reduce_options(a))};
}

const Declare kOperations{
    "Sorting and searching",
    {
        {.name = "sort",
         .parameters = {{"array", kRows}, {"axis", kAxis, -1}},
         .keywords = {{"ascending", kFlag, true}, {"stable", kFlag, true}},
         .summary = "Sorts along an axis, stably. NaN goes first and missing values last, in both directions.",
         .example = {"sr.sort([[1.5, None, sr.nan, 2.5], []], ascending=False)", "[[nan, 2.5, 1.5, None], []]"},
         .rows = kAlongAxis,
         .call = calls(sort, sort_options)},
        {.name = "argsort",
         .parameters = {{"array", kRows}, {"axis", kAxis, -1}},
         .keywords = {{"ascending", kFlag, true}, {"stable", kFlag, true}},
         .summary = "The positions that would sort along an axis. Strings sort by their bytes.",
         .example = {"sr.argsort([['c', 'a', 'b'], []])", "[[1, 2, 0], []]"},
         .rows = kAlongAxis,
         .call = calls(argsort, sort_options)},
        {.name = "unique",
         .parameters = {{"array", kRows}, {"axis", kAxis, -1}},
         .summary = "The distinct values of each list, in the order of `sort`.",
         .example = {"sr.unique([[2, 1, 2], [None, 3, None]])", "[[1, 2], [3, None]]"},
         .rows = kAlongAxis,
         .call = calls(unique)},
        {.name = "run_lengths",
         .parameters = {{"array", kRows}},
         .summary = "The lengths of the runs of equal values.",
         .example = {"sr.run_lengths([1, 1, 2, 1])", "[2, 1, 1]"},
         .rows = kAlongAxis,
         .call = calls(run_lengths)},
        {.name = "group_by",
         .parameters = {{"array", kRows}, {"key", kRows}},
         .summary = "Lists of the items with equal keys, in key order and stably. A ragged key groups within lists, "
                    "and a record key compares field by field.",
         .example = {"sr.group_by(['a', 'b', 'c'], [2, 1, 2])", "[['b'], ['a', 'c']]"},
         .rows = {.check = check_group_by},
         .call = calls(group_by)},
    }};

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
