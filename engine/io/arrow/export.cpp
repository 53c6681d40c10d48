// Copies an array to the host as Arrow structs.
#include "io/arrow/export.hpp"

#include <fmt/format.h>

#include <numeric>
#include <serrate/io.hpp>

#include "base/text.hpp"
#include "io/arrow/notes.hpp"
#include "io/arrow/struct_owner.hpp"
#include "layout/take.hpp"
#include "ops/traverse.hpp"
#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using std::int64_t;

// One Arrow node, before it is handed over.
struct Column {
  std::string format;
  std::string name;
  bool nullable = false;
  int64_t length = 0;
  int64_t null_count = 0;
  std::vector<HostItems> buffers{1};
  std::vector<Column> children;
};

HostItems pack_bits(const Buffer& flags, int64_t* zeros = nullptr) {
  const HostItems bytes = read(flags);
  std::vector<std::uint8_t> bits((bytes.length + 7) / 8);
  for (int64_t i = 0; i < bytes.length; ++i) {
    const bool set = bytes.as<std::uint8_t>()[i] != 0;
    bits[i / 8] |= static_cast<std::uint8_t>(set ? 1 << i % 8 : 0);
    if (zeros != nullptr && !set) ++*zeros;
  }
  return host_items(std::move(bits), SERRATE_UINT8);
}

// Dead items are written as zeros, so that the bytes follow from the values.
void export_numbers(const Dtype& dtype, const Buffer& given, const Buffer& live, Column& column, Notes& notes) {
  static constexpr std::string_view kFormats = "blLfgcsiCSIe";
  const Buffer data = live ? choose(live, given, 0) : given;
  column.format = kFormats[dtype.storage];
  if (dtype.is_time()) {
    // Parquet has no seconds, and Arrow has only four units.
    notes.dtype = dtype.name();
    if (dtype.unit == "s" || dtype.unit == "ms" || dtype.unit == "us" || dtype.unit == "ns") {
      column.format =
          fmt::format(fmt::runtime(dtype.family == Dtype::Family::datetime ? "ts{}:" : "tD{}"), dtype.unit[0]);
    }
    if (column.format == "tss:" && Place().first(compute(SERRATE_OP_ABS, data / 1000) > INT64_MAX / 1000 / 1000 - 1)) {
      column.format = "l";
    }
    if (dtype.name() == "datetime64[D]" && !Place().first(differs(convert(data, SERRATE_INT32), data))) {
      column.format = "tdD";
      return column.buffers.push_back(read(convert(data, SERRATE_INT32)));
    }
  }
  column.buffers.push_back(dtype.is_bool() ? pack_bits(data) : read(data));
}

Column export_node(const Content& content, const Buffer& live, Notes& notes);

void add_child(const Content& content, const std::string& name, const Buffer& live, Column& column, Notes& notes) {
  if (name.find('\0') != std::string::npos) {
    throw Error(ErrorKind::value,
                fmt::format("the field {} cannot go to Arrow, whose names end at a NUL", quote(name)));
  }
  column.children.push_back(export_node(content, live, notes.children.emplace_back()));
  column.children.back().name = name;
}

void export_list(const Content& content, const Buffer& live, Column& column, Notes& notes) {
  const auto size = content.list()->lists->size();
  // Parquet cannot store a missing fixed-size list, nor one of no items.
  const bool is_fixed = size && size != 0 && !live && !content.is_string() && *size <= INT32_MAX;
  const List list = as_lists(content, live).value_or(List{});
  if (is_fixed) {
    column.format = fmt::format("+w:{}", *size);
  } else {
    notes.size = size.value_or(-1);
    column.format = !content.is_string() ? "+L" : content.parameters().text("__array__") == "string" ? "U" : "Z";
    column.buffers.push_back(read(list.lists->offsets()));
  }
  if (content.is_string()) return column.buffers.push_back(read(list.content.primitive()->data));
  add_child(list.content, "item", {}, column, notes);
}

Column export_node(const Content& content, const Buffer& live, Notes& notes) {
  require_supported(content);
  if (const Option* option = content.option()) {
    const Buffer valid = both(live, option->valid);
    Column column = export_node(option->content, valid, notes);
    notes.option_parameters = content.parameters();
    notes.is_plain_unknown = false;
    column.nullable = true;
    if (column.format != "n") column.buffers[0] = pack_bits(valid, &column.null_count);
    return column;
  }
  Column column{.length = content.length().get()};
  notes.parameters = content.parameters();
  if (const Primitive* numbers = content.primitive(); numbers != nullptr && numbers->imaginary) {
    column.format = "+s";
    notes.dtype = numbers->dtype.name();
    add_child(make_numbers(numbers->data), "real", live, column, notes);
    add_child(make_numbers(numbers->imaginary), "imag", live, column, notes);
  } else if (numbers != nullptr) {
    export_numbers(numbers->dtype, numbers->data, live, column, notes);
  } else if (content.list() != nullptr) {
    export_list(content, live, column, notes);
  } else if (const Record* record = content.record()) {
    column.format = "+s";
    notes.is_tuple = record->is_tuple;
    for (std::size_t k = 0; k < record->fields.size(); ++k)
      add_child(record->fields[k], record->names[k], live, column, notes);
  } else if (const Union* node = content.as_union()) {
    std::vector<int> ids(node->branches.size());
    std::iota(ids.begin(), ids.end(), 0);
    column.format = fmt::format("+us:{}", fmt::join(ids, ","));
    column.buffers[0] = read(live ? choose(live, node->tags, 0) : node->tags);
    for (const int id : ids)
      add_child(node->branches[id], std::to_string(id), both(live, node->is_branch(id)), column, notes);
  } else {
    column = {"n", "", true, column.length, column.length, {}};
    notes.is_plain_unknown = true;
  }
  return column;
}

// Replaces 64-bit offsets where the options ask for it and the last one fits.
void narrow_offsets(Column& column, const ArrowOptions& options) {
  for (Column& child : column.children) narrow_offsets(child, options);
  const bool is_asked = (column.format == "+L" && options.list_to32) || (column.format == "U" && options.string_to32) ||
                        (column.format == "Z" && options.bytestring_to32);
  if (!is_asked) return;
  const auto wide = column.buffers[1].as<int64_t>();
  if (wide[column.length] > INT32_MAX) return;
  column.buffers[1] = host_items(std::vector<std::int32_t>(&wide[0], &wide[0] + column.length + 1), SERRATE_INT32);
  column.format.back() = static_cast<char>(std::tolower(column.format.back()));
}

void hand_over(const Column& column, const std::string& metadata, ArrowSchema& schema, ArrowArray& array) {
  auto type = std::make_unique<SchemaOwner>(column.children.size());
  auto data = std::make_unique<ArrayOwner>(column.children.size());
  for (std::size_t k = 0; k < column.children.size(); ++k) {
    hand_over(column.children[k], {}, type->children[k], data->children[k]);
  }
  type->format = column.format;
  type->name = column.name;
  type->metadata = metadata;
  for (const HostItems& buffer : column.buffers) {
    data->kept.push_back(buffer.data);
    data->buffers.push_back(buffer.data.get());
  }
  schema = make_schema(std::move(type), column.nullable ? ARROW_FLAG_NULLABLE : 0);
  array = make_array(std::move(data), column.length, column.null_count);
}

void export_root(const Content& content, Notes notes, const ArrowOptions& options, ArrowSchema& schema,
                 ArrowArray& array) {
  Column column = export_node(content, {}, notes);
  narrow_offsets(column, options);
  hand_over(column, write_notes(notes, options.metadata), schema, array);
}

bool is_table(const Content& content) {
  const Record* record = content.record();
  // Records whose one field is nameless would be read back as that field.
  return record != nullptr && !record->fields.empty() && record->names != std::vector<std::string>{""};
}

Content as_column(const Content& content) {
  return make_record(content.device(), content.length(), {content}, std::vector<std::string>{""});
}

}  // namespace

bool has_missing_table_rows(const Array& array) {
  const Call call("to_arrow", array);
  const Option* option = call.array().option();
  return option != nullptr && is_table(option->content) && Place().first(~option->valid);
}

void export_table(const Array& array, bool allows_missing_rows, ArrowSchema* schema, ArrowArray* out,
                  const ArrowOptions& options) {
  const Call call("to_arrow", array);
  Content content = call.array();
  Notes notes;
  if (content.option() != nullptr && is_table(content.option()->content) && !allows_missing_rows) {
    notes.has_optional_rows = true;
    notes.option_parameters = content.parameters();
    content = without_option(content);
  }
  if (!is_table(content)) content = as_column(content);
  export_root(content, std::move(notes), options, *schema, *out);
}

void to_arrow(const Array& array, ArrowSchema* schema, ArrowArray* out, bool as_table, const ArrowOptions& options) {
  if (as_table) return export_table(array, has_missing_table_rows(array), schema, out, options);
  const Call call("to_arrow", array);
  const Record* record = call.array().record();
  const bool is_ambiguous = record != nullptr && record->names == std::vector<std::string>{""};
  export_root(is_ambiguous ? as_column(call[0]) : call[0], {}, options, *schema, *out);
}

}  // namespace serrate
