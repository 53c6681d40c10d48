// Giving records of different kinds the same fields.
#include <fmt/format.h>

#include <algorithm>
#include <serrate/types.hpp>

#include "layout/merge.hpp"
#include "ops/table/operation.hpp"
#include "ops/table/options.hpp"
#include "ops/traverse.hpp"
#include "ops/types/exact.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

// The fields of those that are records, in order of first appearance.
std::vector<std::string> all_fields(std::span<const Content> contents) {
  std::vector<std::string> names;
  for (const Content& content : contents) {
    if (content.record() == nullptr) continue;
    for (const std::string& name : content.record()->names) {
      if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  return names;
}

// Replaces the outermost nodes along the axis for which `merged` gives a content.
Content merge_along(const Call& call, const Content& content, int64_t axis, int depth,
                    Content (*merged)(const Content&)) {
  const auto resolved = resolve_axis(content, axis, depth);
  if (!resolved) {
    call.fail(ErrorKind::type,
              fmt::format("the depth varies within {}, so the axis must not be negative", type_of(content)));
  }
  if (*resolved < depth - 1) fail_axis(call, call[0], axis);
  if (*resolved == depth - 1) {
    if (Content result = merged(content)) return result;
    if (content.list() != nullptr) return content;
  } else if (content.children().empty() && content.record() == nullptr) {
    fail_axis(call, call[0], axis);
  }
  Contents children;
  for (const Content& child : content.children()) {
    children.push_back(merge_along(call, child, *resolved, depth + (content.list() != nullptr ? 1 : 0), merged));
  }
  return with_children(content, children);
}

Content merged_union(const Content& content) {
  const Content present = without_option(content);
  const Union* node = present.as_union();
  if (node == nullptr || !std::ranges::all_of(node->branches, &Content::record)) return {};
  const std::vector<std::string> names = all_fields(node->branches);
  Contents fields;
  for (const std::string& name : names) {
    // The tag is -1 where the branch lacks the field.
    Buffer tags = filled(content.device(), -1, content.length());
    Contents columns;
    for (std::size_t k = 0; k < node->branches.size(); ++k) {
      const Record& record = *node->branches[k].record();
      if (const auto found = record.find(name)) {
        tags = choose(node->is_branch(k), std::ssize(columns), tags);
        columns.push_back(record.fields[*found]);
      }
    }
    const Buffer valid = columns.size() < node->branches.size() ? tags >= 0 : Buffer();
    std::vector<MergePart> parts;
    for (const Content& column : columns) parts.push_back({column, {.live = equal(tags, std::ssize(parts))}});
    fields.push_back(make_option(valid, unite(greater(tags, 0), exact_parts(parts))));
  }
  return make_option(validity(content), make_record(content.device(), content.length(), std::move(fields), names));
}

Content merged_option(const Content& content) {
  const Option* option = content.option();
  const Record* record = option != nullptr ? option->content.record() : nullptr;
  if (record == nullptr) return {};
  Contents fields;
  for (const Content& field : record->fields) fields.push_back(make_option(option->valid, field, content.parameters()));
  return make_record(content.device(), content.length(), std::move(fields), record->names);
}

// What lies under all the lists and options.
Content innermost(const Content& content) {
  return content.option() != nullptr || content.dimension() != nullptr ? innermost(content.children()[0]) : content;
}

Contents with_all_fields(const Call& call, Contents contents) {
  Contents items;
  for (const Content& content : contents) items.push_back(innermost(content));
  const bool has_records = std::ranges::any_of(items, &Content::record);
  bool are_tuples = true;
  for (const Content& item : items) {
    if (item.as_union() != nullptr) call.fail(ErrorKind::type, "it does not apply to " + type_of(item));
    if (has_records && item.record() == nullptr && item.unknown() == nullptr) {
      call.fail(ErrorKind::type, fmt::format("one array has records where another has {}", type_of(item)));
    }
    are_tuples &= item.record() == nullptr || item.record()->is_tuple;
  }
  if (!has_records) return contents;

  const std::vector<std::string> names = all_fields(items);
  std::vector<Contents> fields(items.size());
  for (const std::string& name : names) {
    Contents columns;
    for (const Content& item : items) {
      const auto found = item.record() != nullptr ? item.record()->find(name) : std::nullopt;
      const Buffer none = bools(call.device(), false, item.length());
      columns.push_back(found ? item.children()[*found]
                              : make_option(none, make_unknown(call.device(), item.length())));
    }
    columns = with_all_fields(call, std::move(columns));
    for (std::size_t k = 0; k < items.size(); ++k) fields[k].push_back(columns[k]);
  }
  for (std::size_t k = 0; k < items.size(); ++k) {
    contents[k] = rewrite(contents[k], [&](const Content& node) {
      if (node.record() == nullptr) return Content();
      return make_record(call.device(), node.length(), fields[k], are_tuples ? std::nullopt : std::optional(names),
                         node.parameters());
    });
  }
  return contents;
}

bool holds_tuples(const Content& content) {
  const Content items = innermost(content);
  if (items.as_union() != nullptr) return std::ranges::all_of(items.children(), holds_tuples);
  return items.record() != nullptr && items.record()->is_tuple;
}

}  // namespace

Array merge_union_of_records(const Array& x, int64_t axis) {
  const Call call("merge_union_of_records", x);
  return wrap(merge_along(call, call.array(), axis, 1, merged_union));
}

Array merge_option_of_records(const Array& x, int64_t axis) {
  const Call call("merge_option_of_records", x);
  return wrap(merge_along(call, call.array(), axis, 1, merged_option));
}

std::vector<Array> broadcast_fields(const std::vector<Array>& arrays) {
  const Call call("broadcast_fields", arrays);
  std::vector<Array> results;
  for (const Content& content : with_all_fields(call, call.contents())) {
    results.push_back(call.is_scalar(results.size()) ? unwrap_item(content) : wrap(content));
  }
  return results;
}

bool is_tuple(const Array& x) { return holds_tuples(Call("is_tuple", x)[0]); }

namespace {

// Each result has the rows of its own argument.
void check_broadcast_fields(const Arguments& a) {
  if (!std::all_of(a.rest().begin(), a.rest().end(), depends_on_part)) needs_all_rows(a);
}

const Declare kOperations{
    "Types and parameters",
    {
        {.name = "merge_union_of_records",
         .parameters = {{"array", kRows}, {"axis", kInteger, -1}},
         .summary = "Turns a union of records into records with all their fields, missing where a record lacked one.",
         .example = {"sr.merge_union_of_records(sr.concatenate([[{'a': 1}], [{'b': 2}]]))",
                     "[{'a': 1, 'b': None}, {'a': None, 'b': 2}]"},
         .rows = kEachRow,
         .call = calls(merge_union_of_records)},
        {.name = "merge_option_of_records",
         .parameters = {{"array", kRows}, {"axis", kInteger, -1}},
         .summary = "Turns each missing record into a record whose fields are missing.",
         .example = {"sr.merge_option_of_records([{'a': 1}, None])", "[{'a': 1}, {'a': None}]"},
         .rows = kEachRow,
         .call = calls(merge_option_of_records)},
        {.name = "broadcast_fields",
         .parameters = {{"arrays", kRowsRest}},
         .returns = {"list[Array]"},
         .summary = "A list of the arrays, each with the fields of all of them. Those that it lacked are missing.",
         .example = {"sr.broadcast_fields([{'a': 1}], [{'b': 2}])", "[[{'a': 1, 'b': None}], [{'a': None, 'b': 2}]]"},
         .rows = {.check = check_broadcast_fields},
         .call = [](const Arguments& a) { return sequence_of(broadcast_fields(to_arrays(a.rest())), false); }},
        {.name = "is_tuple",
         .parameters = {{"array", kRows}},
         .returns = {"bool"},
         .summary = "Whether the outermost records are tuples.",
         .example = {"sr.is_tuple([(1, 'a')])", "True"},
         .rows = {.share = Share::whole},
         .call = [](const Arguments& a) { return Object{Array(is_tuple(a.at<Array>(0)))}; }},
    }};

}  // namespace
}  // namespace serrate
