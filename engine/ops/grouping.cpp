#include "ops/grouping.hpp"

#include <algorithm>
#include <array>
#include <serrate/sdk/fold.hpp>

#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/order/lookup.hpp"
#include "ops/types/decimal.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

bool has_only_numbers(const Content& content) {
  if (content.option() == nullptr && content.record() == nullptr) return content.primitive() != nullptr;
  return std::ranges::all_of(content.children(), has_only_numbers);
}

// Groups of lists, turned into lists of groups: the first items of a group's lists form one new group, their second
// items the next, and so on.
struct Transposed {
  /// For each old group, its new groups.
  ListsPtr shape;
  Groups groups;
  /// The lists' items, and where each item of the new groups is among them.
  List source;
  Buffer order;

  /// With `may_pad`, the new groups may have absent items in place of those that a list lacks.
  Transposed(const Groups& old, const Content& items, bool may_pad) {
    const Lists& outer = *old.lists;
    const Buffer present = both(old.present, validity(items));
    const Content plain = without_option(items);
    groups.is_transposed = true;
    Buffer list;
    if (const auto size = plain.list()->lists->size()) {
      source = *plain.list();
      shape = Lists::regular(outer.device(), *size, outer.count());
      list = pad(outer, *size);
      groups.present = Selection(list).from(present);
    } else {
      source = as_lists(plain, present).value_or(List{});
      const Lists& inner = *source.lists;
      shape = Lists::from_counts(greater(reduce(SERRATE_REDUCE_MAX, inner.counts(), outer.kernel_offsets()), 0));
      list = is_nearly_regular(outer) ? pad_and_filter(outer, may_pad) : sort_by_rank(outer);
    }
    if (old.position || !has_every_list_) groups.position = gather(old.position ? old.position : outer.ranks(), list);
  }

  /// Where each of the source's items is in the new groups, none of which is absent.
  Buffer places(const Lists& outer) const {
    if (!has_every_list_) {
      const Buffer index = iota(outer.device(), order.length());
      return scatter(filled(outer.device(), 0, order.length()), order, index);
    }
    const Lists& inner = *source.lists;
    const auto of_group = [&](const Buffer& values) { return inner.spread(outer.spread(values)); };
    return of_group(gather(groups.lists->offsets(), shape->starts())) + inner.ranks() * of_group(outer.counts()) +
           inner.spread(outer.ranks());
  }

 private:
  // Each of these three sets `groups.lists` and `order`, and returns the list that each item is from.

  // Every new group has an item for every list of its old group, as if all were equally long.
  Buffer pad(const Lists& outer, std::optional<int64_t> size) {
    has_every_list_ = true;
    groups.lists = Lists::from_counts(shape->spread(outer.counts()));
    Buffer list = groups.lists->spread(shape->spread(outer.starts())) + groups.lists->ranks();
    order = (size ? list * *size : gather(source.lists->starts(), list)) + groups.lists->spread(shape->ranks());
    return list;
  }

  Buffer pad_and_filter(const Lists& outer, bool may_pad) {
    // Otherwise every item would look these up through its old group.
    const std::array of_groups{shape->spread(outer.starts()), shape->ranks()};
    if (outer.count().known() != 1) materialize(of_groups);
    Buffer list = pad(outer, std::nullopt);
    if (groups.lists->total().get() == source.lists->total().get()) {
      // One group of equal lists is a regular array, whose columns a backend may reduce row by row.
      return outer.count().known() == 1 ? pad(outer, shape->total().get()) : list;
    }
    const Buffer exists = order < gather(source.lists->stops(), list);
    // A short group is summed from left to right, so absent items change no bit.
    if (may_pad && has_only_numbers(source.content) && !first_true(outer.counts() > sdk::kShortList)) {
      groups.present = exists;
      return list;
    }
    const Lists::Packing kept = groups.lists->filter(exists);
    has_every_list_ = false;
    groups.lists = Lists::packed(kept.lists->offsets(), source.lists->total());
    order = kept.items.from(order);
    return kept.items.from(list);
  }

  Buffer sort_by_rank(const Lists& outer) {
    // With so few new groups, one counting sort of all items beats a sort within each old group.
    constexpr int64_t kFewGroups = 2048;
    const Lists& inner = *source.lists;
    const Buffer offsets = outer.kernel_offsets();
    const auto count = shape->total().known();
    const auto narrowed = [&inner](const Buffer& keys) {
      return inner.total().known().value_or(INT64_MAX) <= INT32_MAX ? convert(keys, SERRATE_INT32) : keys;
    };
    // For each new group, how many lists of its old one are no longer than its rank.
    Buffer shorter;
    if (count > 0 && (!offsets || count <= kFewGroups)) {
      const Buffer first = outer.spread(shape->starts());
      order = sort_ranks(narrowed(inner.spread(first) + inner.ranks()), {});
      const Buffer lacked = choose(inner.counts() < outer.spread(shape->counts()), first + inner.counts(), -1);
      shorter = prefix_sums(count_each(lacked, count.value_or(0)), shape->kernel_offsets());
    } else {
      const ListsPtr items = offsets ? Lists::packed(gather(inner.offsets(), offsets), inner.total())
                                     : Lists::single(outer.device(), inner.total());
      order = items->spread(items->starts()) + sort_ranks(narrowed(inner.ranks()), items->kernel_offsets());
      const Buffer lengths = sort_values(inner.counts(), offsets);
      shorter = search(lengths, offsets, shape->ranks(), offsets ? shape->offsets() : Buffer(), true);
    }
    groups.lists = Lists::packed(offsets_from_counts(shape->spread(outer.counts()) - shorter), inner.total());
    return gather(inner.parents(), order);
  }

  // Whether padding costs less than sorting. Finding out takes a wait, and is not worth loading anything for.
  bool is_nearly_regular(const Lists& outer) const {
    constexpr int64_t kManyItems = 1 << 12;
    constexpr int64_t kMostPaddedPerItem = 3;
    const Lists& inner = *source.lists;
    const bool is_single = outer.count().known() == 1;
    if (!is_single && !(inner.offsets().is_loaded() && outer.offsets().is_loaded())) return false;
    if (inner.total().get() < kManyItems) return false;
    const int64_t most = kMostPaddedPerItem * inner.total().get();
    const int64_t new_groups = shape->total().get();
    if (is_single) return new_groups <= most / outer.total().get();
    const Buffer padded = convert(shape->counts(), SERRATE_FLOAT64) * convert(outer.counts(), SERRATE_FLOAT64);
    return *read(reduce(SERRATE_REDUCE_SUM, padded)).as<double>() <= static_cast<double>(most);
  }

  bool has_every_list_ = false;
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
    const Transposed next(groups, items, true);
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
  const Transposed next(groups, valid ? make_option(valid, make_list(given.lists->irregular(), given.content)) : items,
                        false);
  const Content mapped = map_groups(next.groups, take(next.source.content, next.order), mapper, moves_missing);
  const Content restored = take(mapped, next.places(*groups.lists));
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

Groups Groups::only(const Buffer& mask) const { return {lists, both(present, mask), position, nullptr, is_transposed}; }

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
