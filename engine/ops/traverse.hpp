// Walking down one array's layout to where an operation acts, and rebuilding it on the way back.
#pragma once

#include "ops/call.hpp"

namespace serrate {

using Contents = std::vector<Content>;

/// Where a traversal has got to.
struct Place {
  /// 1 for the array's own rows, and one more inside each list.
  int depth = 1;
  /// Which items here are live, or null for all.
  Buffer live = {};
  /// The packed lists that were entered.
  std::vector<ListsPtr> path = {};

  Place inside(const ListsPtr& lists) const;
  Place only(const Buffer& mask) const;

  /// The first live item where `bad` is true. This is how operations check their data.
  std::optional<std::int64_t> first(const Buffer& bad) const;
  /// What to call an item in a message: "row 3", or "row 3 at [0, 2]".
  std::string describe(std::int64_t position) const;
};

/// The same node over other children, which need the lengths of the old.
Content with_children(const Content& content, const Contents& children);

using ChildFunction = std::function<Content(const Content&, const Place&)>;

/// The same node, with its lists packed, over a function of each child.
Content map_children(const Content& content, const Place& place, const ChildFunction& function);

/// Replaces the outermost nodes for which `replace` gives a content. Loads nothing, and keeps lists as they are.
Content rewrite(const Content& content, const std::function<Content(const Content&)>& replace);

/// The axis counted from the outside, as seen from a node at `depth`. A negative axis has no such meaning above fields
/// or branches of different depths.
std::optional<std::int64_t> resolve_axis(const Content& content, std::int64_t axis, int depth = 1);

[[noreturn]] void fail_axis(const Call& call, const Content& content, std::int64_t axis);

/// Replaces each list node whose items lie along the axis. For axis 0 that is one list of all rows, at depth 0.
Array at_lists(const Call& call, const Content& content, std::int64_t axis, const ChildFunction& action);

/// Replaces the items that lie along the axis, each field and branch on its own.
Content at_items(const Call& call, const Content& content, std::int64_t axis, const ChildFunction& action);

/// All the rows as one list.
Content as_one_list(const Content& content);

/// A list, optional list or union of them, as packed lists in which a missing one is empty. Nothing for other types.
std::optional<List> as_lists(const Content& content, const Buffer& live = {});

/// The innermost items in order: every list is opened and missing lists vanish. Missing items stay.
Content all_items(const Content& content);

/// How many dimensions lie above any record or string, or a negative number if a union's branches differ.
int list_depth(const Content& content);

/// The numbers, or an optional of them, marked as ranks that exist in `target`, for `lists` to hold.
Content fitted(const Content& ranks, const ListsPtr& lists, const ListsPtr& target);

}  // namespace serrate
