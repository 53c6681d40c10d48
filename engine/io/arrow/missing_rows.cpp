#include "io/arrow/missing_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "layout/validate.hpp"
#include "ops/traverse.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

bool is_time(const Content& content) { return content.primitive() != nullptr && content.primitive()->dtype.is_time(); }

// Where Arrow has no null. A null buffer if the type allows none.
Buffer has_value(const Content& column) {
  const Content items = without_option(column);
  return both(validity(column), is_time(items) ? differs(items.primitive()->data, kNotATime) : Buffer());
}

// NaT becomes a null too, so plain times need no option.
Content null_where_missing(const Content& field, const Buffer& valid) {
  if (!is_time(field)) return make_option(valid, field);
  return make_primitive({field.primitive()->dtype, choose(valid, field.primitive()->data, kNotATime)},
                        field.parameters());
}

Buffer any_has_value(const Content& table, const std::vector<std::string>& names) {
  Buffer found = bools(table.device(), false, table.length());
  for (const std::string& name : names) {
    const Buffer here = has_value(table.record()->fields[table.record()->index(name)]);
    found = found | (here ? here : bools(table.device(), true, table.length()));
  }
  return found;
}

Content with_columns(const Content& table, Record columns) {
  return make_record(table.device(), table.length(), std::move(columns.fields),
                     columns.is_tuple ? std::nullopt : std::optional(columns.names), table.parameters());
}

// The column, whose items fail to load if `is_stale` is true anywhere.
Content guarded(const Content& column, const Buffer& is_stale, const std::string& problem) {
  const auto guard = [&](const Buffer& buffer) { return buffer ? check_never(buffer, is_stale, problem) : buffer; };
  if (const Primitive* numbers = column.primitive()) {
    return make_primitive({numbers->dtype, guard(numbers->data), guard(numbers->imaginary)}, column.parameters());
  }
  if (const Option* option = column.option()) {
    const Buffer valid = guard(option->valid);
    return make_option(valid, assume_blank(guarded(option->content, is_stale, problem), valid), column.parameters());
  }
  if (const List* list = column.list(); list != nullptr && !list->lists->size()) {
    const Lists& old = *list->lists;
    const ListsPtr lists = old.is_packed() ? Lists::packed(guard(old.offsets()), old.total())
                                           : Lists::scattered(guard(old.starts()), old.stops());
    return make_list(lists, list->content, column.parameters());
  }
  if (column.children().empty()) return column;
  Contents children;
  for (const Content& child : column.children()) children.push_back(guarded(child, is_stale, problem));
  return with_children(column, children);
}

}  // namespace

Content MissingRows::as_table(const Content& rows, Notes& notes) {
  const auto& [valid, table] = *rows.option();
  notes.option_parameters = rows.parameters();
  has_missing_ = has_missing_ || first_true(~valid);
  notes.has_optional_rows = !has_missing_;
  if (!has_missing_) return table;

  // Reading any field will need the witnesses too, so one is best: a field that cannot be null, or else is not.
  Record columns = *table.record();
  for (std::size_t k = 0; k < columns.fields.size() && witnesses_.empty(); ++k) {
    if (!has_value(columns.fields[k])) witnesses_ = {columns.names[k]};
  }
  needs_marker_ |= expects_any_ && witnesses_.empty();
  Buffer unseen = valid & ~any_has_value(table, witnesses_);
  for (const bool must_see_all : {true, false}) {
    for (std::size_t k = 0; k < columns.fields.size() && !needs_marker_ && first_true(unseen); ++k) {
      const Buffer seen = has_value(columns.fields[k]);
      if (must_see_all ? first_true(unseen & ~seen).has_value() : !first_true(unseen & seen)) continue;
      witnesses_.push_back(columns.names[k]);
      unseen = unseen & ~seen;
    }
  }
  needs_marker_ = needs_marker_ || first_true(unseen);

  notes.optional_fields.emplace();
  for (std::size_t k = 0; k < columns.fields.size(); ++k) {
    if (validity(columns.fields[k])) notes.optional_fields->push_back(columns.names[k]);
    columns.fields[k] = null_where_missing(columns.fields[k], valid);
  }
  notes.row_witnesses = witnesses_;
  notes.has_row_marker = needs_marker_;
  if (needs_marker_) {
    std::string name = columns.is_tuple ? std::to_string(columns.names.size()) : "_present";
    while (columns.find(name)) name += '_';
    notes.row_witnesses = {name};
    columns.names.push_back(name);
    columns.fields.push_back(make_option(valid, make_numbers(valid)));
  }
  return with_columns(table, std::move(columns));
}

Content with_missing_rows(const Content& table, const Notes& notes) {
  const Buffer all = bools(table.device(), true, table.length());
  if (notes.has_optional_rows) return make_option(all, table, notes.option_parameters);
  if (!notes.optional_fields) return table;
  Record columns = *table.record();
  const auto is_there = [&columns](const std::string& name) { return columns.find(name).has_value(); };
  Buffer valid;
  if (const auto& witnesses = notes.row_witnesses) {
    // Another program has renamed the columns.
    if (!std::ranges::all_of(*witnesses, is_there) || !std::ranges::all_of(*notes.optional_fields, is_there)) {
      return table;
    }
    valid = any_has_value(table, *witnesses);
    if (notes.has_row_marker && *witnesses == std::vector{columns.names.back()}) {
      columns.names.pop_back();
      columns.fields.pop_back();
    }
  }
  const auto is_optional = [&](std::size_t k) {
    return std::ranges::count(*notes.optional_fields, columns.names[k]) != 0;
  };
  for (std::size_t k = 0; k < columns.fields.size() && !valid; ++k) {
    if (!is_optional(k)) valid = validity(columns.fields[k]);
  }
  for (std::size_t k = 0; k < columns.fields.size(); ++k) {
    const Buffer own = validity(columns.fields[k]);
    Content& field = columns.fields[k];
    if (!is_optional(k)) field = without_option(field);
    if (!own || !valid) continue;
    // Other programs keep the notes when they add rows or change values.
    const Buffer is_stale = is_optional(k) ? own & ~valid : differs(own, valid);
    if (is_stale.is_loaded() && first_true(is_stale)) return table;
    field = assume_blank(guarded(field, is_stale,
                                 fmt::format("column {} was changed after the table's metadata noted its missing rows; "
                                             "remove that with pyarrow's replace_schema_metadata()",
                                             quote(columns.names[k]))),
                         valid);
  }
  return make_option(valid ? valid : all, with_columns(table, std::move(columns)), notes.option_parameters);
}

}  // namespace serrate
