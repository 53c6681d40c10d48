// Looking values up in lists: in one flat array for all of them, or row by row in a ragged one.
#include "base/text.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/order/keys.hpp"
#include "ops/order/strings.hpp"
#include "ops/table/operation.hpp"
#include "ops/types/decimal.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

// A table of lists and the needles for each list, of types that compare.
struct Lookup {
  ListsPtr table_lists;
  Content table;
  ListsPtr needle_lists;
  Content needles;

  /// Both as INT64 keys in one order.
  std::pair<Buffer, Buffer> keys(const Call& call) const {
    const Primitive* numbers = table.primitive();
    if (numbers != nullptr && !numbers->imaginary && needles.primitive() != nullptr) {
      return {Keys(call, table).integers(), Keys(call, needles).integers()};
    }
    const Buffer all = Keys(call, merge({table, needles}, true)).integers();
    return {slice(all, 0, table.length()), slice(all, table.length(), needles.length())};
  }

  Buffer ranks(const Buffer& sorted, const Buffer& wanted, bool right) const {
    return search(sorted, table_lists->kernel_offsets(), wanted, needle_lists->kernel_offsets(), right);
  }

  /// Whether there is one table, and enough needles to repay indexing it.
  bool is_worth_indexing() const {
    constexpr std::int64_t kManyNeedles = 1 << 12;
    const std::int64_t count = needles.length().known().value_or(INT64_MAX);
    if (table_lists->count().known() != 1 || count < kManyNeedles) return false;
    return table.length().get() > 0 && table.length().get() <= count;
  }
};

Buffer is_in_table(const Call& call, const Lookup& lookup) {
  const bool indexes = lookup.is_worth_indexing();
  if (indexes && lookup.table.is_string() && lookup.needles.is_string() && !decimal_type(lookup.table)) {
    if (const auto found = find_strings(*lookup.table.list(), *lookup.needles.list())) return found->is_there;
  }
  const auto [table, needles] = lookup.keys(call);
  if (indexes) return has_integers(table, needles);
  const Lists& lists = *lookup.table_lists;
  const Buffer sorted = sort_values(table, lists.kernel_offsets());
  const Buffer rank = lookup.ranks(sorted, needles, false);
  const Buffer there = gather(sorted, lookup.needle_lists->spread(lists.starts()) + rank);
  return (rank < lookup.needle_lists->spread(lists.counts())) & equal(there, needles);
}

using Finder = std::function<Buffer(const Lookup&)>;

// No dtype holds both int64 and uint64, but these pairs order as the integers do.
Content sign_and_bits(const Buffer& integers) {
  const Contents parts{make_numbers(integers >= 0), make_numbers(convert(integers, SERRATE_UINT64))};
  return make_record(integers.device(), integers.length(), parts, std::nullopt);
}

// `needle_lists` says which of the table's lists each item is looked up in.
Content look_up(const Call& call, const List& table, const ListsPtr& needle_lists, const Content& content,
                const Place& place, const Finder& find) {
  if (const List* given = content.dimension()) {
    const List inner = packed(*given);
    const Buffer offsets = gather(inner.lists->offsets(), needle_lists->offsets());
    const Content found = look_up(call, table, Lists::packed(offsets, inner.lists->total()), inner.content,
                                  place.inside(inner.lists), find);
    return make_list(inner.lists, found);
  }
  if (content.option() != nullptr || content.as_union() != nullptr) {
    return map_children(content, place, [&](const Content& child, const Place& below) {
      return look_up(call, table, needle_lists, child, below, find);
    });
  }
  Content haystack = table.content;
  Content items = content;
  if (holds_decimals(haystack) || holds_decimals(items)) {
    const Contents exact = exact_parts({{haystack, {.depth = 0}}, {items, {.depth = 0, .live = place.live}}});
    const bool is_exact = are_mergeable(exact[0], exact[1], true);
    haystack = is_exact ? exact[0] : with_floats_for_decimals(haystack);
    items = is_exact ? exact[1] : with_floats_for_decimals(items);
  }
  if (items.primitive() != nullptr && haystack.primitive() != nullptr) {
    if (items.primitive()->dtype.is_time()) {
      const Contents times = exact_parts({{haystack, {.depth = 0}}, {items, {.depth = 0, .live = place.live}}});
      haystack = times[0];
      items = times[1];
    }
    const Dtype dtype = promote(haystack.primitive()->dtype, items.primitive()->dtype);
    const bool stays_exact =
        !dtype.is_float() || !haystack.primitive()->dtype.is_integer() || !items.primitive()->dtype.is_integer();
    for (Content* side : {&haystack, &items}) {
      *side = stays_exact ? make_primitive(convert(*side->primitive(), dtype)) : sign_and_bits(side->primitive()->data);
    }
  }
  if (!are_mergeable(haystack, items, true)) {
    call.fail(ErrorKind::type, "it cannot compare " + type_of(items) + " with " + type_of(haystack));
  }
  return make_numbers(find({table.lists, haystack, needle_lists, items}));
}

// The call's operands are the table and the needles. Missing items of the table are ignored.
Array look_up_all(const Call& call, const Finder& find) {
  const auto action = [&](const Contents& inputs, const Place& place) -> Contents {
    if (inputs[0].dimension() == nullptr || list_depth(inputs[0]) != 2) return {};
    List table = packed(*inputs[0].list());
    if (const Buffer valid = validity(table.content)) {
      const Lists::Packing kept = table.lists->filter(valid);
      table = {kept.lists, take(without_option(table.content), kept.items)};
    }
    return {look_up(call, table, Lists::regular(call.device(), 1, inputs[1].length()), inputs[1], place, find)};
  };
  const Broadcast rules{.action = action, .right = false};
  if (list_depth(call.array()) != 1) return wrap(rules.run(call)[0]);
  const Content needles = call.is_scalar(1) ? call[1] : as_one_list(call[1]);
  return unwrap_item(action({as_one_list(call[0]), needles}, {.depth = 0})[0]);
}

}  // namespace

Array searchsorted(const Array& sorted, const Array& values, const std::string& side) {
  const Call call("searchsorted", {sorted, values});
  call.refuse_none(1);
  if (side != "left" && side != "right") call.fail(ErrorKind::value, "no side " + not_among(side, {"left", "right"}));
  return look_up_all(call, [&](const Lookup& lookup) {
    const auto [table, needles] = lookup.keys(call);
    return lookup.ranks(table, needles, side == "right");
  });
}

Array isin(const Array& x, const Array& values) {
  Call("isin", values).refuse_none(0);
  const Call call("isin", {values.is_scalar() ? Array(Value::List{values.to_list()}) : values, x});
  return look_up_all(call, [&call](const Lookup& lookup) {
    Buffer found = is_in_table(call, lookup);
    // NaN and NaT equal nothing.
    if (const Primitive* numbers = lookup.needles.primitive()) {
      for (const Buffer& part : {numbers->data, numbers->imaginary}) {
        if (part && numbers->dtype.is_time()) found = found & differs(part, kNotATime);
        if (part && is_float(part.dtype())) found = found & equal(part, part);
      }
    }
    return found;
  });
}

namespace {

// A flat table serves every row, and a ragged one has a list for each.
void check_lookup(std::string_view name, const Object& table, const Object& needles) {
  if (list_depth(operand_of(table).content) != 1) return require_paired(name, {table, needles}, false);
  require_whole("the flat array that " + std::string(name) + " looks in", table);
  operand_of(needles);
}

const Declare kOperations{
    "Sorting and searching",
    {
        {.name = "isin",
         .parameters = {{"array", kTable}, {"values", kTable}},
         .returns = {"Array", {{"array: Number", "Scalar"}}},
         .summary = "Whether each item is among the values. Flat values serve every row, and ragged ones their own.",
         .example = {"sr.isin([[3, 1], [5]], [1, 5])", "[[False, True], [True]]"},
         .rows = {.check = [](const Arguments& a) { check_lookup("isin", a["values"], a["array"]); }},
         .call = calls(isin)},
        {.name = "searchsorted",
         .parameters = {{"sorted", kTable}, {"values", kTable}, {"side", kText, "left"}},
         .returns = {"Array", {{"values: Number", "Scalar"}}},
         .summary = "Where each value belongs in a table that is in the order of `sort`. A flat table serves every "
                    "row, and a ragged one its own.",
         .example = {"sr.searchsorted([2, 4], [[3, 1, 2], [], [5, 4]], side='right')", "[[1, 0, 1], [], [2, 2]]"},
         .rows = {.check = [](const Arguments& a) { check_lookup("searchsorted", a["sorted"], a["values"]); }},
         .call = calls(searchsorted)},
    }};

}  // namespace
}  // namespace serrate
