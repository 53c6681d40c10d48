#include "ops/grouping.hpp"

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/types/decimal.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Groups of lists, turned into lists of groups: the first items of a group's lists form one new group, their second
// items the next, and so on.
struct Transposed {
  /// For each old group, its new groups.
  ListsPtr shape;
  Groups groups;
  /// The lists' items, and where each item of the new groups is among them.
  List source;
  Buffer order;

  Transposed(const Groups& old, const Content& items) {
    const Lists& outer = *old.lists;
    const Buffer present = both(old.present, validity(items));
    const Content plain = without_option(items);
    Buffer list;
    if (const auto size = plain.list()->lists->size()) {
      source = *plain.list();
      shape = Lists::regular(outer.device(), *size, outer.count());
      groups.lists = Lists::from_counts(shape->spread(outer.counts()));
      list = groups.lists->spread(shape->spread(outer.starts())) + groups.lists->ranks();
      order = list * *size + groups.lists->spread(shape->ranks());
      groups.present = Selection(list).from(present);
    } else {
      source = as_lists(plain, present).value_or(List{});
      const Lists& inner = *source.lists;
      shape = Lists::from_counts(greater(reduce(SERRATE_REDUCE_MAX, inner.counts(), outer.kernel_offsets()), 0));
      const Buffer group = inner.spread(outer.spread(shape->starts())) + inner.ranks();
      order = sort_ranks(group, {});
      const Buffer offsets = search(gather(group, order), {}, iota(outer.device(), shape->total() + 1), {}, false);
      groups.lists = Lists::packed(offsets, inner.total());
      list = gather(inner.parents(), order);
    }
    groups.position = gather(old.position ? old.position : outer.ranks(), list);
  }
};

// Whether the items are lists that a reduction has to transpose. A union of lists is opened first.
bool has_lists_inside(Content& items) {
  if (items.as_union() != nullptr && list_depth(items) > 1) {
    const List joined = as_lists(items).value_or(List{});
    items = make_list(joined.lists, joined.content);
  }
  return without_option(items).dimension() != nullptr;
}

Content reduce_groups(const Groups& groups, Content items, bool mask_identity, const GroupReducer& reducer) {
  if (has_lists_inside(items)) {
    const Transposed next(groups, items);
    return make_list(next.shape,
                     reduce_groups(next.groups, take(next.source.content, next.order), mask_identity, reducer));
  }
  Groups leaves = groups.only(validity(items));
  Buffer found = mask_identity ? leaves.count() > 0 : Buffer();
  if (found && !found.constant()) leaves.found = &found;
  const Content result = reducer(leaves, without_option(items));
  return make_option(found, result);
}

Content map_groups(const Groups& groups, Content items, const GroupMapper& mapper, bool moves_missing) {
  if (items.record() != nullptr && items.most_depth() > 1) {
    return map_children(items, {}, [&](const Content& field, const Place&) {
      return map_groups(groups, field, mapper, moves_missing);
    });
  }
  if (!has_lists_inside(items)) return mapper(groups, items);
  if (const Buffer valid = validity(items); valid && moves_missing) {
    const Lists& lists = *groups.lists;
    items = take(items, lists.spread(lists.starts()) + sort_ranks(~valid, lists.kernel_offsets()));
  }
  const Buffer valid = validity(items);
  const Content plain = without_option(items);
  const List& given = *plain.list();
  // Missing lists are emptied, so that no result lands in one.
  const Transposed next(groups, valid ? make_option(valid, make_list(given.lists->irregular(), given.content)) : items);
  const Content mapped = map_groups(next.groups, take(next.source.content, next.order), mapper, moves_missing);
  const Buffer index = iota(items.device(), next.order.length());
  const Content restored = take(mapped, scatter(index, next.order, index));
  return make_option(valid, make_list(next.source.lists, restored, plain.parameters()), items.parameters());
}

// A positive axis is ambiguous above fields or branches of different depths.
void require_axis(const Call& call, const Content& content, int64_t axis) {
  const bool branches = content.least_depth() != content.most_depth();
  if (axis >= (branches ? 0 : content.most_depth()) || axis < -content.least_depth()) fail_axis(call, content, axis);
}

}  // namespace

Buffer Groups::reduce(serrate_reducer reducer, const Buffer& values) const {
  if (found == nullptr || reducer < SERRATE_REDUCE_MIN) {
    return serrate::reduce(reducer, values, lists->kernel_offsets(), present);
  }
  // Counting the present items takes a kernel of its own, which is worth keeping only if it would load less.
  const Extremes extremes = find_extremes(reducer, values, lists->kernel_offsets(), present,
                                          present && values.is_loaded() ? Buffer() : *found);
  *found = extremes.found;
  return extremes.best;
}

Buffer Groups::count() const {
  return present ? serrate::reduce(SERRATE_REDUCE_SUM, convert(present, SERRATE_INT64), lists->kernel_offsets())
                 : lists->counts();
}

Buffer Groups::position_of(const Buffer& rank) const {
  return position ? select(rank < 0, rank, gather(position, lists->starts() + rank)) : rank;
}

Groups Groups::only(const Buffer& mask) const { return {lists, both(present, mask), position}; }

Array reduce_along(const Call& call, const Content& content, const Reduction& how, const GroupReducer& reducer) {
  const auto action = [&](const Content& lists, const Place& place) {
    const List list = packed(*lists.list());
    const Groups groups{list.lists, place.inside(list.lists).live};
    Content result = reduce_groups(groups, list.content, how.mask_identity, reducer);
    if (!how.keepdims) return result;
    const ListsPtr ones = Lists::regular(call.device(), 1, lists.length());
    const bool fits = how.gives_positions && how.mask_identity && result.most_depth() == 1;
    return make_list(ones, fits ? fitted(result, ones, list.lists) : result);
  };
  if (how.axis) {
    require_axis(call, content, *how.axis);
    return at_lists(call, content, *how.axis, action);
  }
  Content result = action(as_one_list(all_items(content)), {.depth = 0});
  for (int depth = 1; how.keepdims && depth < list_depth(content); ++depth) result = make_regular(result, 1, 1);
  return unwrap_item(result);
}

Array map_along(const Call& call, const Content& content, Axis axis, const GroupMapper& mapper, bool moves_missing) {
  if (axis) require_axis(call, content, *axis);
  return at_lists(call, axis ? content : all_items(content), axis.value_or(0), [&](const Content& lists, const Place&) {
    const List list = packed(*lists.list());
    return make_list(list.lists, map_groups({list.lists}, list.content, mapper, moves_missing), lists.parameters());
  });
}

Primitive require_numbers(const Call& call, const Content& items, const Dtype& if_unknown) {
  if (decimal_type(items)) return decimals_as(items, SERRATE_FLOAT64);
  const Union* node = items.as_union();
  const auto numbers = as_numbers(node != nullptr ? unite(node->tags, node->branches, true) : items, if_unknown);
  if (!numbers) call.fail(ErrorKind::type, "it needs numbers, not " + type_of(items));
  return *numbers;
}

}  // namespace serrate
