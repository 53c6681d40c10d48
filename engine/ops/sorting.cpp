// Sorting, and what follows from it: runs, distinct values and groups.
#include <fmt/format.h>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/grouping.hpp"
#include "ops/order/keys.hpp"
#include "ops/order/lookup.hpp"
#include "ops/table/options.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "ops/ufunc/strings.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

bool is_plain(const Content& items) { return items.primitive() != nullptr && !items.primitive()->imaginary; }

Content sort_items(const Call& call, const ListsPtr& lists, const Content& items, bool descending) {
  if (is_plain(items)) {
    const Primitive& numbers = *items.primitive();
    return make_primitive({numbers.dtype, sort_values(numbers.data, lists->kernel_offsets(), descending)},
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
    return make_option(valid ? sort_values(valid, lists->kernel_offsets(), true) : valid,
                       with_fields(records, items.length(), fields));
  }
  return take(items, Keys(call, items, lists).order(descending));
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

// Whether each item differs from the one before it, or starts a list. Strings need no order for that.
Buffer starts_run(const Call& call, const List& list) {
  const Content plain = without_option(list.content);
  if (!plain.is_string() || decimal_type(plain)) return Keys(call, list.content, list.lists).starts_run({}, false);
  const Buffer valid = validity(list.content);
  const List strings = live_strings(plain, valid);
  const List before{strings.lists->take(greater(iota(call.device(), plain.length()) - 1, 0)), strings.content};
  const Buffer starts = equal(list.lists->ranks(), 0) | ~equal_strings(strings, before, nullptr);
  return valid ? starts | differs(valid, previous(valid)) : starts;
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
    return sort_items(call, groups.lists, items, !options.ascending);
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
                                         : Keys(call, items, groups.lists).order(descending) - starts;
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
    if (is_plain(list.content)) {
      const Content sorted = sort_items(call, list.lists, list.content, false);
      const Lists::Packing kept = list.lists->filter(Keys(call, sorted, list.lists).starts_run({}, true));
      const Content distinct = take(sorted, kept.items);
      // The length of a whole array is needed at once. Asked for first, the filter writes the values in place of their
      // positions. It needs room for all, which for wider values would be more.
      if (place.depth == 0 && sorted.primitive()->dtype.bytes() <= 4) materialize(buffers_of(distinct));
      return make_list(kept.lists, distinct);
    }
    const Keys::Runs equal = Keys(call, list.content, list.lists).runs();
    return make_list(equal.lists, take(list.content, gather(equal.order, equal.runs->starts())));
  });
}

Array run_lengths(const Array& x) {
  const Call call("run_lengths", x);
  return at_lists(call, call.array(), -1, [&call](const Content& lists, const Place& place) {
    const List list = as_lists(lists, place.live).value_or(List{});
    const auto [runs, groups] = split_runs(*list.lists, starts_run(call, list));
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
    const Keys::Runs equal = Keys(call, labels.content, labels.lists).runs();
    return {make_list(equal.lists, make_list(equal.runs, take(rows.content, equal.order)))};
  };
  const Contents wholes{as_one_list(call.array(0)), as_one_list(call.array(1))};
  return unwrap_item(Broadcast{.action = action, .right = false}.step(call, wholes, {.depth = 0})[0]);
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

}  // namespace
}  // namespace serrate
