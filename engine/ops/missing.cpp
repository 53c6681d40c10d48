// Making, finding and removing missing values.
#include <fmt/format.h>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/table/operation.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

Content fill_option(const Call& call, const Content& content, const Content& value, const Place& place) {
  const Option* option = content.option();
  if (option == nullptr) return content;
  const Contents sides =
      exact_parts({{option->content, place.only(option->valid)}, {value, {.depth = 0}, call.literal_number(1)}});
  return unite(choose(option->valid, 0, 1), {sides[0], repeat_item(sides[1], content.length())}, true,
               content.parameters());
}

Content drop_from_lists(const Content& content) {
  if (!validity(content.list()->content)) return content;
  const List list = packed(*content.list());
  const Lists::Packing kept = list.lists->filter(validity(list.content));
  return make_list(kept.lists, take(without_option(list.content), kept.items), content.parameters());
}

}  // namespace

Array is_none(const Array& x, int64_t axis) {
  const Call call("is_none", x);
  return wrap(at_items(call, call.array(), axis, [&call](const Content& items, const Place&) {
    const Buffer valid = validity(items);
    return make_numbers(valid ? ~valid : bools(call.device(), false, items.length()));
  }));
}

Array fill_none(const Array& x, const Array& value, Axis axis) {
  const Call call("fill_none", {x, value});
  const Content filler = value.is_scalar() ? call[1] : make_regular(call[1], call[1].length().get(), 1);
  ChildFunction fill = [&](const Content& content, const Place& place) {
    if (content.is_string()) return content;
    return fill_option(call, axis ? content : map_children(content, place, fill), filler, place);
  };
  const Content result = axis ? at_items(call, call[0], *axis, fill) : fill(call[0], {});
  return x.is_scalar() ? unwrap_item(result) : wrap(result);
}

Array drop_none(const Array& x, Axis axis) {
  const Call call("drop_none", x);
  ChildFunction drop = [&](const Content& content, const Place& place) {
    if (content.is_string()) return content;
    Content inner = axis ? content : map_children(content, place, drop);
    const List* list = inner.list();
    if (list == nullptr) return inner;
    // With no axis, Awkward makes every dimension variable.
    return blank(drop_from_lists(axis ? inner : make_list(list->lists->irregular(), list->content, inner.parameters())),
                 place.live);
  };
  return at_lists(call, call.array(), axis.value_or(0), drop);
}

Array pad_none(const Array& x, int64_t target, int64_t axis, bool clip) {
  const Call call("pad_none", x);
  if (target < 0) call.fail(ErrorKind::value, fmt::format("the target is {}", target));
  return at_lists(call, call.array(), axis, [&](const Content& content, const Place& place) {
    const List& list = *content.list();
    if (content.is_string()) call.fail(ErrorKind::type, "a string cannot hold missing values");
    // As in Awkward, a dimension whose size already exceeds the target gains no option.
    const bool is_flat = place.depth == 0 && list.content.primitive() != nullptr;
    const auto size = is_flat ? list.lists->total().known() : list.lists->size();
    if (!clip && size && target < *size) return content;
    const Buffer counts = list.lists->counts();
    const ListsPtr lists = clip || size ? Lists::regular(call.device(), target, content.length())
                                        : Lists::from_counts(greater(counts, target));
    const Buffer ranks = lists->ranks();
    const Buffer valid = ranks < lists->spread(counts);
    return make_list(lists, take_optional(list.content, lists->spread(list.lists->starts()) + ranks, valid),
                     content.parameters());
  });
}

Array mask(const Array& x, const Array& condition, bool valid_when) {
  const Call call("mask", {x, condition});
  call.array();
  call.refuse_none(1);
  const auto action = [&](const Contents& inputs, const Place&) -> Contents {
    const auto flags = as_numbers(inputs[1], SERRATE_BOOL);
    if (!flags) return {};
    if (!flags->dtype.is_bool()) call.fail(ErrorKind::type, "the mask must hold booleans, not " + flags->dtype.name());
    return {make_option(valid_when ? flags->data : ~flags->data, inputs[0])};
  };
  return wrap(Broadcast{.action = action, .right = false}.run(call)[0]);
}

Array firsts(const Array& x, int64_t axis) {
  const Call call("firsts", x);
  return at_lists(call, call.array(), axis, [](const Content& content, const Place&) {
    const List& list = *content.list();
    return take_optional(list.content, list.lists->starts(), list.lists->counts() > 0);
  });
}

Array singletons(const Array& x, int64_t axis) {
  const Call call("singletons", x);
  return wrap(at_items(call, call.array(), axis, [&call](const Content& items, const Place&) {
    const ListsPtr ones = Lists::regular(call.device(), 1, items.length())->irregular();
    return blank(make_list(ones, without_option(items)), validity(items));
  }));
}

namespace {

const Declare kOperations{
    "Missing values",
    {
        {.name = "is_none",
         .parameters = {{"array", kRows}, {"axis", kInteger, 0}},
         .summary = "Whether each item at an axis is missing.",
         .example = {"sr.is_none([[1, None], None, [2]])", "[False, True, False]"},
         .rows = kEachRow,
         .call = calls(is_none)},
        {.name = "fill_none",
         .parameters = {{"array", kRows}, {"value", kTable}, {"axis", kAxis, -1}},
         .returns = kLikeItsRecords,
         .summary = "Replaces the missing items at an axis with a value.",
         .example = {"sr.fill_none([[1, None], None, [2]], 0)", "[[1, 0], None, [2]]"},
         .rows = kEachRow,
         .call = calls(fill_none)},
        {.name = "drop_none",
         .parameters = {{"array", kRows}, {"axis", kAxis, kNone}},
         .summary = "Removes the missing items at an axis, or at all of them.",
         .example = {"sr.drop_none([[1, None], None, [2]])", "[[1], [2]]"},
         .rows = kEachRow,
         .call = calls(drop_none)},
        {.name = "pad_none",
         .parameters = {{"array", kRows}, {"target", kInteger}, {"axis", kInteger, 1}},
         .keywords = {{"clip", kFlag, false}},
         .summary = "Lengthens lists to a target with missing values. With `clip`, also shortens them.",
         .example = {"sr.pad_none([[3, 1, 2], [], [5, 4]], 2, clip=True)", "[[3, 1], [None, None], [5, 4]]"},
         .rows = kAlongAxis,
         .call = calls(pad_none)},
        {.name = "mask",
         .parameters = {{"array", kRows}, {"mask", kRows}},
         .keywords = {{"valid_when", kFlag, true}},
         .summary = "Makes items missing where a condition is not `valid_when`, keeping their places.",
         .example = {"sr.mask([[3, 1, 2], [], [5, 4]], [True, False, False])", "[[3, 1, 2], None, None]"},
         .rows = kEachRow,
         .call = calls(mask)},
        {.name = "firsts",
         .parameters = {{"array", kRows}, {"axis", kInteger, 1}},
         .summary = "The first item of each list, or None for an empty one.",
         .example = {"sr.firsts([[3, 1, 2], [], [5, 4]])", "[3, None, 5]"},
         .rows = kAlongAxis,
         .call = calls(firsts)},
        {.name = "singletons",
         .parameters = {{"array", kRows}, {"axis", kInteger, 0}},
         .summary = "A list of one for each item, and an empty one for each that is missing.",
         .example = {"sr.singletons([1, None])", "[[1], []]"},
         .rows = kEachRow,
         .call = calls(singletons)},
    }};

}  // namespace
}  // namespace serrate
