#include "ops/traverse.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/logical/decimal.hpp"
#include "layout/merge.hpp"
#include "layout/take.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

Content descend_to_lists(const Call& call, const Content& whole, const Content& content, int64_t axis,
                         const Place& place, const ChildFunction& action) {
  if (content.list() != nullptr && resolve_axis(content, axis, place.depth) == place.depth && !decimal_type(content)) {
    return action(content, place);
  }
  require_supported(content);
  if ((content.children().empty() && content.record() == nullptr) || content.is_string()) fail_axis(call, whole, axis);
  return map_children(content, place, [&](const Content& child, const Place& below) {
    return descend_to_lists(call, whole, child, axis, below, action);
  });
}

Content descend_to_items(const Call& call, const Content& whole, const Content& content, int64_t axis,
                         const Place& place, const ChildFunction& action) {
  const bool branches = content.record() != nullptr || content.as_union() != nullptr;
  if (!branches && resolve_axis(content, axis, place.depth) == place.depth - 1) return action(content, place);
  if ((content.children().empty() && !branches) || content.is_string()) fail_axis(call, whole, axis);
  return map_children(content, place, [&](const Content& child, const Place& below) {
    return descend_to_items(call, whole, child, axis, below, action);
  });
}

// The union's branches as lists, one after another in each row; all but one of those are empty.
List join_branches(const Union& node, const std::vector<List>& branches) {
  Device& device = node.tags.device();
  Buffer starts = filled(device, 0, node.tags.length());
  Buffer counts = starts;
  Contents contents;
  Length before;
  for (std::size_t k = 0; k < branches.size(); ++k) {
    const Lists& lists = *branches[k].lists;
    starts = select(node.is_branch(k), lists.starts() + before, starts);
    counts = counts + lists.counts();
    before = before + lists.total();
    contents.push_back(branches[k].content);
  }
  return packed({Lists::scattered(starts, starts + counts), merge_exactly(contents, false)});
}

// Like as_lists, but an item of a union that is no list counts as a list of one.
List open_union(const Union& node) {
  std::vector<List> branches;
  for (std::size_t k = 0; k < node.branches.size(); ++k) {
    const Content& branch = node.branches[k];
    const bool is_list = without_option(branch).dimension() != nullptr;
    const Content lists = is_list ? branch : make_regular(branch, 1, branch.length());
    branches.push_back(as_lists(lists, node.is_branch(k)).value_or(List{}));
  }
  return join_branches(node, branches);
}

}  // namespace

Place Place::inside(const ListsPtr& lists) const {
  Place result{depth + 1, lists->size() ? lists->spread(live) : Buffer(), path};
  if (depth > 0) result.path.push_back(lists);
  return result;
}

Place Place::only(const Buffer& mask) const { return {depth, both(live, mask), path}; }

std::optional<int64_t> Place::first(const Buffer& bad) const { return first_true(both(bad, live)); }

std::string Place::describe(int64_t position) const {
  if (depth == 0) return "the array";
  std::vector<int64_t> ranks;
  for (auto lists = path.rbegin(); lists != path.rend(); ++lists) {
    const Buffer offsets = (*lists)->offsets();
    const int64_t list = item(search(offsets, {}, filled(offsets.device(), position, 1), {}, true), 0).get() - 1;
    ranks.insert(ranks.begin(), position - item(offsets, list).get());
    position = list;
  }
  return ranks.empty() ? fmt::format("row {}", position)
                       : fmt::format("row {} at [{}]", position, fmt::join(ranks, ", "));
}

Content with_children(const Content& content, const Contents& children) {
  if (std::equal(children.begin(), children.end(), content.children().begin(), std::mem_fn(&Content::is))) {
    return content;
  }
  if (const List* list = content.list()) return make_list(list->lists, children[0], content.parameters());
  if (const Option* option = content.option()) return make_option(option->valid, children[0], content.parameters());
  if (const Union* node = content.as_union()) return unite_exactly(node->tags, children, false, content.parameters());
  return with_fields(content, content.length(), children);
}

Content map_children(const Content& content, const Place& place, const ChildFunction& function) {
  if (const List* given = content.list()) {
    const List list = packed(*given);
    return make_list(list.lists, function(list.content, place.inside(list.lists)), content.parameters());
  }
  Contents children;
  for (const Content& child : content.children()) {
    const Union* node = content.as_union();
    const Buffer mask = node != nullptr ? node->is_branch(children.size()) : validity(content);
    children.push_back(function(child, place.only(mask)));
  }
  return with_children(content, children);
}

Content rewrite(const Content& content, const std::function<Content(const Content&)>& replace) {
  if (Content replacement = replace(content)) return replacement;
  Contents children;
  for (const Content& child : content.children()) children.push_back(rewrite(child, replace));
  return with_children(content, children);
}

std::optional<int64_t> resolve_axis(const Content& content, int64_t axis, int depth) {
  if (axis >= 0) return axis;
  if (content.least_depth() != content.most_depth()) return std::nullopt;
  return axis + depth + content.most_depth() - 1;
}

void fail_axis(const Call& call, const Content& content, int64_t axis) {
  call.fail(ErrorKind::value, fmt::format("axis {} does not exist throughout an array of {}", axis, type_of(content)));
}

Content as_one_list(const Content& content) {
  return make_list(Lists::single(content.device(), content.length()), content);
}

Array at_lists(const Call& call, const Content& content, int64_t axis, const ChildFunction& action) {
  if (resolve_axis(content, axis) == 0) return unwrap_item(action(as_one_list(content), {.depth = 0}));
  return wrap(descend_to_lists(call, content, content, axis, {}, action));
}

Content at_items(const Call& call, const Content& content, int64_t axis, const ChildFunction& action) {
  return descend_to_items(call, content, content, axis, {}, action);
}

std::optional<List> as_lists(const Content& content, const Buffer& live) {
  if (const Option* option = content.option()) return as_lists(option->content, both(live, option->valid));
  if (const List* list = content.list()) {
    const bool has_dead = live && live.constant() != 1U;
    return packed({has_dead ? list->lists->irregular()->blank(live) : list->lists, list->content});
  }
  if (content.unknown() != nullptr) {
    require_supported(content);
    return List{Lists::regular(content.device(), 0, content.length())->irregular(), make_unknown(content.device(), 0)};
  }
  const Union* node = content.as_union();
  if (node == nullptr) return std::nullopt;
  std::vector<List> branches;
  for (const Content& branch : node->branches) {
    const auto lists = as_lists(branch, both(live, node->is_branch(branches.size())));
    if (!lists) return std::nullopt;
    branches.push_back(*lists);
  }
  return join_branches(*node, branches);
}

Content all_items(const Content& content) {
  const auto is_list = [](const Content& part) { return without_option(part).dimension() != nullptr; };
  Content items = content;
  while (true) {
    const Union* node = items.as_union();
    if (node != nullptr && std::any_of(node->branches.begin(), node->branches.end(), is_list)) {
      items = open_union(*node).content;
    } else if (node == nullptr && is_list(items)) {
      items = as_lists(items).value_or(List{}).content;
    } else {
      return items;
    }
  }
}

int list_depth(const Content& content) {
  if (const Option* option = content.option()) return list_depth(option->content);
  if (const List* list = content.dimension()) return list_depth(list->content) + 1;
  const Union* node = content.as_union();
  if (node == nullptr) return 1;
  const int depth = list_depth(node->branches[0]);
  const auto agrees = [depth](const Content& branch) { return list_depth(branch) == depth; };
  return std::all_of(node->branches.begin() + 1, node->branches.end(), agrees) ? depth : -kMostNesting;
}

Content fitted(const Content& ranks, const ListsPtr& lists, const ListsPtr& target) {
  if (const Option* option = ranks.option()) return make_option(option->valid, fitted(option->content, lists, target));
  Primitive numbers = *ranks.primitive();
  numbers.fit = {lists->id(), target};
  return make_primitive(std::move(numbers));
}

}  // namespace serrate
