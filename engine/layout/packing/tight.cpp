#include "layout/packing/tight.hpp"

#include <algorithm>
#include <serrate/sdk/types.hpp>
#include <utility>

#include "layout/packing/branches.hpp"
#include "layout/take.hpp"
#include "runtime/graph/foreign.hpp"
#include "runtime/graph/holdings.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// A part is small if the whole is this many times as large. Copying it then costs about as much as selecting it did.
constexpr int64_t kLeastShrinking = 16;
// Less is not worth a kernel.
constexpr int64_t kLeastSavedBytes = 32 << 10;

bool is_small_part(int64_t used, int64_t held) {
  return used <= held / kLeastShrinking && held - used >= kLeastSavedBytes;
}

int64_t own_bytes(const Buffer& buffer) { return buffer.length().get() * sdk::item_size(buffer.dtype()); }

void append(std::vector<Buffer>& all, const std::vector<Buffer>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

void collect(const Content& content, std::vector<Buffer>& stored, std::vector<Buffer>& deferred) {
  if (content.primitive() != nullptr) append(stored, buffers_of(content));
  if (const List* list = content.list()) append(stored, list->lists->buffers());
  if (const Option* option = content.option()) stored.push_back(option->valid);
  if (const Union* node = content.as_union()) stored.push_back(node->tags);
  for (const Content& child : content.children()) collect(child, is_wide(content) ? deferred : stored, deferred);
}

bool is_loose(const Buffer& buffer) {
  return buffer.is_materialized() && is_small_part(own_bytes(buffer), held_bytes(buffer));
}

// Finding out takes a kernel, so the lists remember a no.
bool uses_small_part(const List& list) {
  const std::vector<Buffer> below = buffers_of(list.content);
  int64_t own = 0, held = 0;
  for (const Buffer& buffer : list.lists->buffers()) own += own_bytes(buffer);
  for (const Buffer& buffer : below) held += held_bytes(buffer);
  // What is pending here is a selection from something larger.
  if (std::ranges::all_of(below, &Buffer::is_materialized) && !is_small_part(own, held)) return false;
  const Lists& lists = *list.lists;
  const Buffer counts = lists.counts();
  if (lists.has_passed(counts)) return false;
  const Length total = lists.is_scattered() ? item(reduce(SERRATE_REDUCE_SUM, counts), 0) : lists.pack().lists->total();
  if (total.get() <= list.content.length().get() / kLeastShrinking) return true;
  lists.mark_passed(counts);
  return false;
}

}  // namespace

std::vector<Buffer> buffers_to_store(const Content& content) {
  std::vector<Buffer> stored, deferred;
  collect(content, stored, deferred);
  if (!deferred.empty()) append(stored, pending_tasks_of(deferred));
  return stored;
}

Content Tightener::operator()(const Content& content) {
  Content tight = visit(content);
  if (tight.is(content)) return content;
  append(wanted_, buffers_to_store(tight));
  materialize(std::exchange(wanted_, {}));
  return tight;
}

Buffer Tightener::visit(const Buffer& buffer) {
  if (!buffer || !is_loose(buffer)) return buffer;
  Buffer& copy = buffers_[buffer.node()];
  if (!copy) copy = duplicate(buffer);
  return copy;
}

// They are packed or scattered.
ListsPtr Tightener::visit(const ListsPtr& lists) {
  const std::vector<Buffer> own = lists->buffers();
  materialize(own);
  if (std::ranges::none_of(own, is_loose)) return lists;
  ListsPtr& copy = lists_[lists];
  if (copy) return copy;
  copy = lists->is_scattered() ? Lists::scattered(visit(own[0]), visit(own[1]))
                               : Lists::packed(visit(own[0]), lists->total().get());
  copy->inherit_blanks(*lists);
  copy->mark_matching(*lists);
  return copy;
}

Content Tightener::visit_list(const Content& content) {
  List list = *content.list();
  if (!list.lists->is_packed()) {
    const bool has_loose_offsets = !list.lists->is_scattered() && is_loose(list.lists->buffers()[0]);
    if (has_loose_offsets || uses_small_part(list)) {
      // With the total known, the slices that packing takes are views, whose waste shows.
      list.lists->pack().lists->total().get();
      list = packed(list);
    }
  }
  list = {visit(list.lists), visit(list.content)};
  if (list.lists == content.list()->lists && list.content.is(content.list()->content)) return content;
  return make_list(list.lists, list.content, content.parameters());
}

Content Tightener::visit_branches(const Content& content) {
  const Union& node = *content.as_union();
  const RowsByTag rows(node.tags, node.branches.size());
  const Buffer ranks = rows.ranks();
  wanted_.push_back(ranks);
  std::vector<Content> branches;
  for (const Content& branch : node.branches) {
    const Content items = visit(rows.items_of(branches.size(), branch));
    append(wanted_, buffers_to_store(items));
    branches.push_back(take(items, ranks));
  }
  return with_stored_items(make_union(visit(node.tags), std::move(branches), content.parameters()));
}

Content Tightener::visit(const Content& content) {
  if (content.list() != nullptr) return visit_list(content);
  if (is_wide(content)) return has_stored_items(content) ? content : visit_branches(content);
  if (const Primitive* numbers = content.primitive()) {
    const Primitive tight{numbers->dtype, visit(numbers->data), visit(numbers->imaginary)};
    const bool is_same = tight.data.is(numbers->data) && tight.imaginary.is(numbers->imaginary);
    return is_same ? content : make_primitive(tight, content.parameters());
  }
  std::vector<Content> children;
  for (const Content& child : content.children()) children.push_back(visit(child));
  const bool are_same = std::ranges::equal(children, content.children(), &Content::is);
  if (const Option* option = content.option()) {
    const Buffer valid = visit(option->valid);
    if (are_same && valid.is(option->valid)) return content;
    return make_option(valid, assume_blank(children[0], valid), content.parameters());
  }
  if (const Union* node = content.as_union()) {
    const Union tight{visit(node->tags), std::move(children)};
    if (are_same && tight.tags.is(node->tags)) return content;
    for (std::size_t k = 0; k < tight.branches.size(); ++k) assume_blank(tight.branches[k], tight.is_branch(k));
    return make_union(tight.tags, tight.branches, content.parameters());
  }
  return are_same ? content : with_fields(content, content.length(), std::move(children));
}

}  // namespace serrate
