#include "query/splitting.hpp"

#include <algorithm>

#include "layout/take.hpp"
#include "ops/broadcast.hpp"
#include "ops/subscript.hpp"
#include "ops/table/operation.hpp"
#include "query/operators.hpp"

namespace serrate::query {
namespace {

using Objects = std::vector<Object>;

bool is_whole_range(const Object& entry) {
  const auto* range = entry.get_if<Range>();
  return range != nullptr && range->start.value_or(0) == 0 && !range->stop && range->step.value_or(1) == 1;
}

// What an entry holds, unless it is a range, an ellipsis or a new axis.
std::optional<SplitOperand> index_of(const Object& entry) {
  if (entry.get_if<Range>() != nullptr || entry.get_if<Ellipsis>() != nullptr || entry.is_none()) return std::nullopt;
  Object index = entry;
  if (auto* sequence = std::get_if<Object::Sequence>(&index.value)) sequence->is_tuple = false;
  return operand_of(index);
}

// Whether an index array holds positions along the first axis, and not a mask or an index for each row.
bool picks_rows(const Content& index) {
  Content leaf = index;
  while (leaf.list() != nullptr && leaf.list()->lists->size()) leaf = Content(leaf.list()->content);
  const auto numbers = as_numbers(without_option(leaf), SERRATE_INT64);
  return numbers && !numbers->dtype.is_bool() && (leaf.is(index) || leaf.option() == nullptr);
}

void check_subscript(const Object& target, const Object& subscript) {
  const SplitOperand array = operand_of(target);
  const auto* tuple = subscript.get_if<Object::Sequence>();
  // Fields apply wherever the records are, so they stand for no dimension.
  Objects entries = tuple != nullptr && tuple->is_tuple ? tuple->items : Objects{subscript};
  Object::Sequence fields;
  std::erase_if(entries, [&fields](const Object& entry) {
    const auto index = index_of(entry);
    if (!index || !index->content.is_string()) return false;
    require_whole("a field's name", entry);
    fields.items.push_back(entry);
    return true;
  });
  if (entries.empty()) return;

  int inner_dimensions = 0;
  bool has_inner_array = false;
  for (const Object& entry : std::span(entries).subspan(1)) {
    require_whole("an index after the first", entry);
    const auto index = index_of(entry);
    inner_dimensions += index ? index->content.most_depth() : entry.is_none() ? 0 : 1;
    has_inner_array |= index && !index->is_scalar;
  }
  const Object& entry = entries[0];
  const auto index = index_of(entry);
  if (index && index->is_rows) {
    if (has_inner_array) refuse_split("index arrays that are read in step must have the same rows");
    const Content picked = operand_of(apply_subscript(target, {fields})).content;
    if (array.is_rows == (picks_rows(index->content) || (entries.size() == 1 && is_lookup(picked, index->content)))) {
      refuse_split(array.is_rows ? "an array of positions picks among all rows"
                                 : "the index pairs the rows with those of an array that is not streamed");
    }
    if (array.is_rows) require_same_rows("the subscript", array.content, index->content);
    return;
  }
  const bool spans_rows = entry.get_if<Ellipsis>() != nullptr && inner_dimensions < array.content.least_depth();
  if (!spans_rows && !is_whole_range(entry)) {
    refuse_split(entry.is_none() ? "a new first axis puts all rows in one list"
                                 : "the subscript picks rows by position");
  }
}

Share share_of_operator(const Operator& operation, const Objects& operands) {
  const auto is_histogram = [](const Object& operand) { return operand.get_if<Histogram>() != nullptr; };
  if (operation.function == "add" && std::all_of(operands.begin(), operands.end(), is_histogram)) {
    if (operands[0].share != operands[1].share)
      refuse_split("a histogram that is not streamed would count in each part");
    return Share::counts;
  }
  require_paired(operation.symbol, operands, true);
  return Share::rows;
}

}  // namespace

Share share_of(const Node& node, const Objects& children) {
  switch (node.kind) {
    case NodeKind::list:
    case NodeKind::tuple:
    case NodeKind::dict:
      return Share::whole;
    case NodeKind::unary:
    case NodeKind::binary:
      return share_of_operator(*node.operation, children);
    case NodeKind::call:
      return serrate::share_of(Arguments(find_operation(node.text), children, keyword_names(node)));
    case NodeKind::field:
      operand_of(children[0]);
      return Share::rows;
    case NodeKind::subscript:
      if (const auto* masking = children[0].get_if<Object::Masking>()) {
        require_paired("mask", {{masking->array, children[0].share}, children[1]}, false);
      } else if (children[0].get_if<Object::Sequence>() != nullptr || children[0].get_if<Object::Dict>() != nullptr) {
        require_whole("the index of a list or dict", children[1]);
        return Share::whole;
      } else {
        check_subscript(children[0], children[1]);
      }
      return Share::rows;
    default:
      refuse_split("the bounds of a range must be the same for all rows");
  }
}

void set_share(Object& object, Share share) {
  if (share == Share::whole) return;
  if (auto* several = std::get_if<Object::Sequence>(&object.value)) {
    for (Object& item : several->items) set_share(item, share);
    return;
  }
  if (auto* named = std::get_if<Object::Dict>(&object.value)) {
    for (Object& item : named->items) set_share(item, share);
    return;
  }
  if (const auto* array = object.get_if<Array>(); array != nullptr && array->is_scalar()) {
    refuse_split("this makes one value of all rows");
  }
  object.share = share;
}

}  // namespace serrate::query
