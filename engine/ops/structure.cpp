// Measuring, opening, making and reshaping lists.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/subscript.hpp"
#include "ops/table/operation.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Every item of every field, in order. A record's fields follow each other whole, except inside a union's items.
Content all_values(const Content& content) {
  Content items = all_items(content);
  const Content plain = without_option(items);
  if (const Record* record = plain.record()) {
    Contents parts{make_unknown(content.device(), 0)};
    for (const Content& field : record->fields) {
      parts.push_back(all_values(items.most_depth() > 1 ? keep_where(field, validity(items))
                                                        : make_option(validity(items), field)));
    }
    return merge_exactly(parts, true);
  }
  const Union* node = items.as_union();
  if (node == nullptr) return items;
  bool opened = false;
  Contents branches;
  for (const Content& branch : node->branches) {
    const Content inner = without_option(branch);
    branches.push_back(branch);
    if (inner.record() == nullptr) continue;
    // A record becomes a list of its fields.
    const int64_t size = std::ssize(inner.record()->fields);
    const ListsPtr lists = Lists::regular(content.device(), size, inner.length());
    const Content fields = size == 0 ? make_unknown(content.device(), 0) : merge_exactly(inner.record()->fields, false);
    const Content ordered = take(fields, lists->ranks() * inner.length() + lists->parents());
    branches.back() = make_option(validity(branch), make_list(lists, ordered));
    opened = true;
  }
  return opened ? all_values(make_union(node->tags, branches)) : unite_exactly(node->tags, node->branches, true);
}

bool has_union(const Content& content) {
  return content.as_union() != nullptr || std::any_of(content.children().begin(), content.children().end(), has_union);
}

// As in Awkward, a union with no values has no type either.
Array wrap_values(const Content& source, const Content& values) {
  return wrap(has_union(source) && values.length().get() == 0 ? make_unknown(source.device(), 0) : values);
}

Content join_lists(const Call& call, const Content& content) {
  const List outer = packed(*content.list());
  const auto inner = without_option(outer.content).is_string() ? std::nullopt : as_lists(outer.content);
  if (!inner) {
    call.fail(ErrorKind::value,
              "axis is too deep: there are no lists to join among items of " + type_of(outer.content));
  }
  const Buffer offsets = gather(inner->lists->offsets(), outer.lists->offsets());
  return make_list(Lists::packed(offsets, inner->lists->total()), inner->content);
}

// The lists that the counts describe, which must hold `total` items.
Content split_by_counts(const Call& call, const Content& items, const Content& given) {
  const auto numbers = as_numbers(without_option(given), SERRATE_INT64);
  if (!numbers || !numbers->dtype.is_integer()) {
    call.fail(ErrorKind::type, "counts must be an integer or a flat array of them, not " + type_of(given));
  }
  const Buffer valid = validity(given);
  const Buffer counts = valid ? choose(valid, as_positions(numbers->data), 0) : as_positions(numbers->data);
  const int64_t total = items.length().get();
  if (const auto bad = first_true((counts < 0) | (counts > total))) {
    call.fail(ErrorKind::value,
              fmt::format("count {} is {}, and there are {}", *bad, item(counts, *bad).get(), counted(total, "item")));
  }
  const ListsPtr lists = Lists::from_counts(counts);
  if (lists->total().get() != total) {
    call.fail(ErrorKind::value,
              fmt::format("the counts add up to {}, and there are {}", lists->total().get(), counted(total, "item")));
  }
  return make_option(valid, assume_blank(make_list(lists, items), valid));
}

Content split_evenly(const Call& call, const Content& items, const Content& given) {
  const Primitive* number = given.primitive();
  if (number == nullptr || !number->dtype.is_integer()) call.fail(ErrorKind::type, "a count must be an integer");
  const int64_t size = item(as_positions(number->data), 0).get();
  const int64_t total = items.length().get();
  if (size < 0 || (size == 0 ? total != 0 : total % size != 0)) {
    call.fail(ErrorKind::value, fmt::format("{} do not divide into lists of {}", counted(total, "item"), size));
  }
  return make_regular(items, size, size == 0 ? 0 : total / size);
}

Content make_lists_regular(const Call& call, const Content& content, const Place& place) {
  const List& list = *content.list();
  if (list.lists->size()) return content;
  const Buffer counts = list.lists->counts();
  const auto first = place.first(bools(call.device(), true, counts.length()));
  const int64_t size = first ? item(counts, *first).get() : 0;
  if (const auto bad = place.first(differs(counts, size))) {
    call.fail(ErrorKind::value, fmt::format("{} has {} and {} has {}", place.describe(first.value_or(0)),
                                            counted(size, "item"), place.describe(*bad), item(counts, *bad).get()));
  }
  const ListsPtr lists = Lists::regular(call.device(), size, content.length());
  const Content items =
      list.lists->is_packed() && !place.live
          ? list.content
          : take_live(list.content, lists->spread(list.lists->starts()) + lists->ranks(), lists->spread(place.live));
  return make_list(lists, items, content.parameters());
}

Content make_lists_irregular(const Content& content, const Place& place) {
  const List& list = *content.list();
  return blank(make_list(list.lists->irregular(), list.content, content.parameters()), place.live);
}

// Applies a change of lists at one axis, or from the inside out at all.
Array change_lists(const Call& call, Axis axis, const ChildFunction& change) {
  const Content& content = call.array();
  if (axis) return resolve_axis(content, *axis) == 0 ? wrap(content) : at_lists(call, content, *axis, change);
  ChildFunction everywhere = [&](const Content& node, const Place& place) {
    if (node.is_string()) return node;
    const Content inner = map_children(node, place, everywhere);
    return node.list() != nullptr ? change(inner, place) : inner;
  };
  return wrap(everywhere(content, {}));
}

}  // namespace

Array num(const Array& x, int64_t axis) {
  const Call call("num", x);
  return at_lists(call, call.array(), axis,
                  [](const Content& content, const Place&) { return make_numbers(content.list()->lists->counts()); });
}

Array flatten(const Array& x, Axis axis) {
  const Call call("flatten", x);
  const Content& content = call.array();
  const auto without_missing = [](const Content& items) { return keep_where(without_option(items), validity(items)); };
  if (!axis) return wrap_values(content, without_missing(all_values(content)));
  if (resolve_axis(content, *axis) == 0) return wrap(without_missing(content));
  if (*axis < -content.most_depth()) fail_axis(call, content, *axis);
  return at_lists(call, content, *axis - 1,
                  [&call](const Content& lists, const Place&) { return join_lists(call, lists); });
}

Array ravel(const Array& x) {
  const Call call("ravel", x);
  return wrap_values(call[0], all_values(call.array()));
}

Array unflatten(const Array& x, const Array& counts, int64_t axis) {
  const Call call("unflatten", {x, counts});
  return at_lists(call, call.array(), axis, [&](const Content& content, const Place& place) {
    const List outer = as_lists(content, place.live).value_or(List{});
    const Content inner = (counts.is_scalar() ? split_evenly : split_by_counts)(call, outer.content, call[1]);
    if (place.depth == 0) return as_one_list(inner);
    // Each list takes the new lists that end within it, empty ones included.
    const Buffer ends = without_option(inner).list()->lists->offsets();
    const Buffer old_offsets = outer.lists->offsets();
    const Buffer offsets = search(ends, {}, old_offsets, {}, true) - 1;
    if (const auto bad = first_true(differs(gather(ends, offsets), old_offsets))) {
      call.fail(ErrorKind::value, "a new list would run past the end of " + place.describe(*bad - 1));
    }
    if (content.length().get() == 0 && inner.length().get() != 0)
      call.fail(ErrorKind::value, "there are no lists to split");
    const Buffer index = iota(call.device(), offsets.length());
    return make_list(Lists::packed(choose(equal(index, 0), 0, offsets), inner.length()), inner);
  });
}

Array local_index(const Array& x, int64_t axis) {
  const Call call("local_index", x);
  return at_lists(call, call.array(), axis, [](const Content& content, const Place&) {
    const ListsPtr lists = content.list()->lists->pack().lists;
    return make_list(lists, fitted(make_numbers(lists->ranks()), lists, lists));
  });
}

Array to_regular(const Array& x, Axis axis) {
  const Call call("to_regular", x);
  return change_lists(call, axis, [&call](const Content& content, const Place& place) {
    return make_lists_regular(call, content, place);
  });
}

Array from_regular(const Array& x, Axis axis) {
  return change_lists(Call("from_regular", x), axis, make_lists_irregular);
}

Array to_packed(const Array& x) {
  const Call call("to_packed", x);
  ChildFunction pack = [&pack](const Content& content, const Place& place) {
    return map_children(content, place, pack);
  };
  return call.result(pack(call[0], {}));
}

namespace {

Object call_len(const Arguments& a) {
  const auto* sequence = a["x"].get_if<Object::Sequence>();
  return {Array(sequence != nullptr ? std::ssize(sequence->items) : a.get<Array>("x").length())};
}

void check_len(const Arguments& a) {
  if (a["x"].get_if<Object::Sequence>() == nullptr) needs_all_rows(a);
}

bool keeps_order(const Content& content) {
  const auto children = content.children();
  return content.as_union() == nullptr && children.size() < 2 &&
         std::all_of(children.begin(), children.end(), keeps_order);
}

// With no axis, as in ravel, each field or branch comes whole before the next.
void check_flatten(const Arguments& a) {
  if (!a.get<Axis>("axis") && !keeps_order(operand_of(a["array"]).content)) {
    refuse_split(fmt::format("{} of records or unions does not keep the order of the rows", a.operation().name));
  }
}

void check_unflatten(const Arguments& a) {
  const SplitOperand counts = operand_of(a["counts"]);
  const auto axis = a.get<std::int64_t>("axis");
  // Then each part's counts must add up to its own items, which unflatten checks.
  if (counts.is_rows && operand_of(a["array"]).is_rows && axis == 0) return;
  if (!counts.is_scalar) refuse_split("the counts of unflatten run across rows");
  require_inner_axis("unflatten", a["array"], axis);
}

const Declare kOperations{
    "Lists",
    {
        {.name = "len",
         .parameters = {{"x", kTable}},
         .returns = {"int"},
         .summary = "The number of rows.",
         .example = {"sr.len([[3, 1, 2], [], [5, 4]])", "3"},
         .rows = {.check = check_len, .share = Share::whole},
         .call = call_len},
        {.name = "num",
         .parameters = {{"array", kRows}, {"axis", kInteger, 1}},
         .returns = {"Array", {{"axis: Literal[0]", "Scalar"}}},
         .summary = "The lengths of the lists at an axis.",
         .example = {"sr.num([[3, 1, 2], [], [5, 4]])", "[3, 0, 2]"},
         .rows = kAlongAxis,
         .call = calls(num)},
        {.name = "flatten",
         .parameters = {{"array", kRows}, {"axis", kAxis, 1}},
         .summary = "Joins the lists at an axis. With None, every value that is not missing.",
         .example = {"sr.flatten([[1, None], None, [2]])", "[1, None, 2]"},
         .rows = {.check = check_flatten},
         .call = calls(flatten)},
        {.name = "ravel",
         .parameters = {{"array", kRows}},
         .summary = "Every value in one dimension, missing ones too.",
         .example = {"sr.ravel([[[1, None]], [[2], [3]]])", "[1, None, 2, 3]"},
         .rows = {.check = check_flatten},
         .call = calls(ravel)},
        {.name = "unflatten",
         .parameters = {{"array", kTable}, {"counts", kTable}, {"axis", kInteger, 0}},
         .summary = "Divides items into lists of the given lengths. An integer makes regular lists.",
         .example = {"sr.unflatten([1, 2, 3], [2, 0, 1])", "[[1, 2], [], [3]]"},
         .rows = {.check = check_unflatten},
         .call = calls(unflatten)},
        {.name = "local_index",
         .parameters = {{"array", kRows}, {"axis", kInteger, -1}},
         .summary = "Each item's position in its list.",
         .example = {"sr.local_index([[3, 1, 2], [], [5, 4]])", "[[0, 1, 2], [], [0, 1]]"},
         .rows = kAlongAxis,
         .call = calls(local_index)},
        {.name = "to_regular",
         .parameters = {{"array", kRows}, {"axis", kAxis, 1}},
         .summary = "Makes lists of one length a regular dimension, which broadcasts as in NumPy.",
         .example = {"sr.to_regular([[1, 2], [3, 4]]) + [10, 20]", "[[11, 22], [13, 24]]"},
         .rows = kAllRows,
         .call = calls(to_regular)},
        {.name = "from_regular",
         .parameters = {{"array", kRows}, {"axis", kAxis, 1}},
         .summary = "Makes a regular dimension one of variable length, which broadcasts by rows.",
         .example = {"sr.from_regular(sr.unflatten([1, 2, 3, 4], 2)) + [10, 20]", "[[11, 12], [23, 24]]"},
         .rows = kEachRow,
         .call = calls(from_regular)},
        {.name = "to_packed",
         .parameters = {{"array", kRows}},
         .returns = kLikeItsRecords,
         .summary = "The same values, in buffers that hold only the items that the array reaches.",
         .example = {"sr.to_packed([[3, 1, 2], [], [5, 4]])", "[[3, 1, 2], [], [5, 4]]"},
         .rows = kEachRow,
         .call = calls(to_packed)},
    }};

}  // namespace
}  // namespace serrate
