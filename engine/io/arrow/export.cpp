// Copies an array to the host as Arrow structs.
#include "io/arrow/export.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

#include <fmt/ranges.h>
#include <algorithm>
#include <set>
#include "base/text.hpp"
#include "io/arrow/column.hpp"
#include "io/arrow/missing_rows.hpp"
#include "io/arrow/struct_owner.hpp"
#include "io/arrow/type_labels.hpp"
#include "io/arrow/window.hpp"
#include "layout/take.hpp"
#include "layout/time.hpp"
#include "ops/traverse.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

using std::int64_t;

// What the batches so far have held in one node, as far as that decides its Arrow type. Flags are never cleared.
struct History {
  /// The parameters, with the labels that all had.
  std::optional<Parameters> shared;
  bool has_dead = false;
  bool has_none = false;
  bool has_nat = false;
  bool has_far_times = false;
  bool has_many_categories = false;
  /// Until there are too many for narrow indexes.
  std::set<std::string> categories;
  std::vector<History> children;
};

// A node on its way out.
struct Node {
  Content content;
  /// Dead items are written as zeros, so that the bytes follow from the values.
  Buffer live;
  History& history;
  Notes& notes;

  std::string label(const char* key) const { return history.shared->text(key); }
};

// The coarsest of Arrow's units that counts these times exactly, if there is one.
std::optional<std::string> arrow_unit(const Dtype& dtype) {
  if (dtype.unit.empty()) return std::nullopt;
  for (const std::string unit : {"D", "s", "ms", "us", "ns"}) {
    if (unit == "D" && dtype.family == Dtype::Family::timedelta) continue;
    if (unit_for_both(dtype, {SERRATE_INT64, dtype.family, unit}) == unit) return unit;
  }
  return std::nullopt;
}

bool is_table(const Content& content) {
  const Record* record = content.record();
  // Records whose one field is nameless would be read back as that field.
  return record != nullptr && !record->fields.empty() && record->names != std::vector<std::string>{""};
}

Content as_column(const Content& content) {
  return make_record(content.device(), content.length(), {content}, std::vector<std::string>{""});
}

// Tells Awkward that a row is missing where all columns are null. Empty if none is, or if a column has no mask to show
// it.
std::string awkward_rows(const Column& table, const Notes& notes) {
  if (!notes.optional_fields) return {};
  std::vector<std::string> optional;
  for (std::size_t k = 0; k < table.children.size(); ++k) {
    const Column& column = table.children[k];
    if ((column.flags & ARROW_FLAG_NULLABLE) == 0) return {};
    if (std::ranges::count(*notes.optional_fields, column.name) > 0 || notes.child(k).nat != Notes::Nat::none) {
      optional.push_back(ascii_json(column.name));
    }
  }
  return fmt::format(R"([{{"optiontype_fields": [{}]}}, {{"IndexedOptionArray": null}}])", fmt::join(optional, ", "));
}

class Exporter {
 public:
  Exporter(Destination destination, ArrowOptions options, bool expects_any)
      : is_parquet_(destination == Destination::parquet), expects_any_(expects_any), options_(std::move(options)) {}

  Column column_of(const Content& content, Notes& notes) { return node({content, {}, history_, notes}); }

  void root(const Content& content, Notes notes, bool as_table, ArrowSchema& schema, ArrowArray& array) {
    Column column = column_of(content, notes);
    if (as_table) column.extension.clear();
    narrow_offsets(column, options_);
    auto metadata = options_.metadata;
    metadata.insert(metadata.begin(), write_notes(notes));
    if (const std::string rows = awkward_rows(column, notes); !rows.empty())
      metadata.emplace_back("ak:parameters", rows);
    hand_over(column, std::move(metadata), schema, array);
  }

 private:
  // Whether `where` is true anywhere, in this batch or an earlier one, or may be in a later one.
  bool occurs(bool& flag, const Buffer& where) const { return flag = flag || expects_any_ || first_true(where); }

  Column node(const Node& given) const {
    require_supported(given.content);
    const Option* option = given.content.option();
    const Node items{option != nullptr ? option->content : given.content,
                     option != nullptr ? both(given.live, option->valid) : given.live, given.history, given.notes};
    require_supported(items.content);
    const Parameters& parameters = items.content.parameters();
    std::optional<Parameters>& shared = given.history.shared;
    // Where the file cannot be begun anew, the first batch's labels stand for all.
    if (!shared || !expects_any_) shared = parameters.shared_with(shared.value_or(parameters));
    given.notes.parameters = without_labels(parameters);
    given.notes.is_plain_unknown = given.content.unknown() != nullptr;
    if (option != nullptr) given.notes.option_parameters = given.content.parameters();

    Column column{.length = items.content.length().get(), .extension = items.label(kExtensionLabel)};
    Buffer valid = option != nullptr ? items.live : Buffer();
    if (items.content.unknown() != nullptr) return {"n", "", ARROW_FLAG_NULLABLE, column.length, column.length, {}};
    if (const Primitive* numbers = items.content.primitive(); numbers != nullptr && numbers->dtype.is_time()) {
      valid = both(valid, times(items, option != nullptr ? both(given.live, ~option->valid) : Buffer(), column));
    } else {
      others(items, column);
    }
    if (valid) {
      column.flags |= ARROW_FLAG_NULLABLE;
      column.buffers[0] = pack_bits(valid, &column.null_count);
    }
    if (!items.label(kDictionaryLabel).empty()) dictionary(items, column);
    if (const std::string format = items.label(kFormatLabel); format == "+l" || format == "u" || format == "z") {
      narrow_offsets(column.dictionary.empty() ? column : column.dictionary[0]);
    }
    return column;
  }

  void add_child(const Node& parent, const Content& content, const std::string& name, const Buffer& live,
                 Column& column) const {
    if (name.find('\0') != std::string::npos) {
      throw Error(ErrorKind::value,
                  fmt::format("the field {} cannot go to Arrow, whose names end at a NUL", quote(name)));
    }
    const std::size_t index = column.children.size();
    if (parent.history.children.size() == index) parent.history.children.emplace_back();
    column.children.push_back(
        node({content, live, parent.history.children[index], parent.notes.children.emplace_back()}));
    column.children.back().name = name;
  }

  void others(const Node& items, Column& column) const {
    static constexpr std::string_view kFormats = "blLfgcsiCSIe";
    const auto& [content, live, history, notes] = items;
    if (const Primitive* numbers = content.primitive(); numbers != nullptr && numbers->imaginary) {
      column.format = "+s";
      notes.dtype = numbers->dtype.name();
      add_child(items, make_numbers(numbers->data), "real", live, column);
      add_child(items, make_numbers(numbers->imaginary), "imag", live, column);
    } else if (numbers != nullptr) {
      const Buffer data = live ? choose(live, numbers->data, 0) : numbers->data;
      column.format = kFormats[numbers->dtype.storage];
      column.buffers.push_back(numbers->dtype.is_bool() ? pack_bits(data) : read(data));
    } else if (content.list() != nullptr) {
      lists(items, column);
    } else if (const Record* record = content.record()) {
      column.format = "+s";
      notes.is_tuple = record->is_tuple;
      for (std::size_t k = 0; k < record->fields.size(); ++k) {
        add_child(items, record->fields[k], record->names[k], live, column);
      }
    } else if (const Union* node = content.as_union()) {
      std::vector<int> ids(node->branches.size());
      std::iota(ids.begin(), ids.end(), 0);
      column.format = fmt::format("+us:{}", fmt::join(ids, ","));
      column.buffers[0] = read(live ? choose(live, node->tags, 0) : node->tags);
      for (const int id : ids) {
        add_child(items, node->branches[id], std::to_string(id), both(live, node->is_branch(id)), column);
      }
    }
  }

  // The times in the format that this gives the column. With `keeps_nat`, one that has room for NaT.
  static Buffer ticks_of(const Node& items, const Primitive& given, bool keeps_nat, Column& column) {
    const auto unit = arrow_unit(given.dtype);
    column.format = "l";
    if (!unit) return given.data;
    const auto [time, overflows] = convert_time(given, {SERRATE_INT64, given.dtype.family, *unit});
    const Buffer& ticks = time.data;
    const bool is_date = given.dtype.family == Dtype::Family::datetime;
    Buffer is_far = overflows;
    // Parquet has no seconds, and stores them as milliseconds.
    if (is_date && (unit == "D" || unit == "s")) {
      const int64_t most = unit == "D" ? INT32_MAX : INT64_MAX / 1000;
      const Buffer beyond = both((ticks > most) | (ticks < -most), keeps_nat ? Buffer() : differs(ticks, kNotATime));
      is_far = is_far ? is_far | beyond : beyond;
    }
    items.history.has_far_times = items.history.has_far_times || (is_far && first_true(is_far));
    if (items.history.has_far_times) return given.data;
    column.format = !is_date      ? fmt::format("tD{}", unit->front())
                    : unit == "D" ? "tdD"
                                  : fmt::format("ts{}:{}", unit->front(), items.label(kZoneLabel));
    const std::string label = items.label(kFormatLabel);
    if (!column.format.starts_with("ts") || !(label == "tt" || (label == "tdm" && unit == "ms"))) return ticks;
    const int64_t day = units_in("D", *unit).value_or(1);
    const Buffer is_other = label == "tt" ? differs(ticks / day, 0) : differs(ticks % day, 0);
    if (first_true(both(is_other, keeps_nat ? Buffer() : differs(ticks, kNotATime)))) {
      items.history.shared->set(kFormatLabel, "null");
    } else {
      column.format = label == "tt" ? label + unit->front() : label;
    }
    return ticks;
  }

  // `missing` is null unless the times are optional. Returns where they are not NaT, if NaT becomes null.
  Buffer times(const Node& items, const Buffer& missing, Column& column) const {
    const auto& [content, live, history, notes] = items;
    Primitive given{content.primitive()->dtype, content.primitive()->data};
    if (live) given.data = choose(live, given.data, 0);
    const Buffer is_nat = equal(given.data, kNotATime);
    notes.dtype = given.dtype.name();
    if (occurs(history.has_nat, is_nat)) {
      // Parquet keeps nothing under a null, so there NaT can differ from None only as the lowest integer.
      notes.nat = !missing                             ? Notes::Nat::null
                  : !occurs(history.has_none, missing) ? Notes::Nat::optional
                  : is_parquet_                        ? Notes::Nat::none
                                                       : Notes::Nat::marked;
    }
    const bool is_null = notes.nat != Notes::Nat::none;
    Buffer ticks = ticks_of(items, given, !is_null, column);
    if (is_null) ticks = choose(is_nat, kNatMark, ticks);
    column.buffers.push_back(read(convert(ticks, arrow_storage(column.format).value_or(SERRATE_INT64))));
    return is_null ? ~is_nat : Buffer();
  }

  void lists(const Node& items, Column& column) const {
    const auto& [content, live, history, notes] = items;
    const auto size = content.list()->lists->size();
    const bool is_text = content.is_string() && content.parameters().text("__array__") == "string";
    // From Parquet, Arrow reads no fixed-size list that is missing or has no items.
    const bool is_fixed =
        size && *size <= INT32_MAX && !is_text &&
        !(is_parquet_ && (size == 0 || (!content.is_string() && live && occurs(history.has_dead, ~live))));
    const List list = is_fixed ? *content.list() : as_lists(content, live).value_or(List{});
    const Buffer live_items = is_fixed ? list.lists->spread(live) : Buffer();
    if (const auto decimal = decimal_type(content)) {
      column.format = arrow_format(*decimal);
      notes.parameters = {};
    } else if (is_fixed) {
      column.format = fmt::format("{}w:{}", content.is_string() ? "" : "+", *size);
    } else {
      notes.size = size.value_or(-1);
      column.format = !content.is_string() ? "+L" : is_text ? "U" : "Z";
      column.buffers.push_back(read(list.lists->offsets()));
    }
    if (content.is_string()) {
      const Buffer& bytes = list.content.primitive()->data;
      return column.buffers.push_back(read(live_items ? choose(live_items, bytes, 0) : bytes));
    }
    add_child(items, list.content, "item", live_items, column);
    const Record* entries = list.content.record();
    const bool is_map = items.label(kFormatLabel) == "+m" && history.children[0].shared->text(kFormatLabel) == "+m" &&
                        entries != nullptr && entries->fields.size() == 2 && column.format == "+L" &&
                        (column.children[0].children[0].flags & ARROW_FLAG_NULLABLE) == 0;
    if (is_map) narrow_offsets(column);
    if (is_map && column.format == "+l") {
      column.format = "+m";
      column.children[0].name = "entries";
    }
  }

  void dictionary(const Node& items, Column& column) const {
    History& history = items.history;
    // From Parquet, Arrow reads only strings as dictionaries.
    if (!can_encode(column) || history.has_nat || (is_parquet_ && column.format != "U" && column.format != "Z")) return;
    const std::string categories = items.label(kCategoriesLabel);
    std::string format = items.label(kIndexLabel);
    if (format.size() != 1 || format.find_first_of("cCsSiIlL") != 0) format = "i";
    const int64_t width = arrow_width(format).value_or(0);
    const bool is_narrow = width < 4 && !expects_any_ && !history.has_many_categories;
    column = encode_dictionary(column, items.live, unpack_texts(categories), is_narrow ? &history.categories : nullptr);
    history.has_many_categories = !is_narrow || std::ssize(history.categories) > (width == 1 ? INT8_MAX : INT16_MAX);
    narrow_indexes(column, width < 4 && history.has_many_categories ? "i" : format);
    // Without the values in their order, "ordered" would be false.
    if (items.label(kDictionaryLabel) == "ordered" && !categories.empty())
      column.flags |= ARROW_FLAG_DICTIONARY_ORDERED;
    items.notes.children = {items.notes};
  }

  bool is_parquet_;
  bool expects_any_;
  ArrowOptions options_;
  History history_;
};

// All that the batches of a file must agree on.
std::string layout_of(const ArrowSchema& schema) {
  std::string text = fmt::format("{} {} {}", schema.format, schema.flags, metadata_of(schema));
  if (schema.dictionary != nullptr) text += layout_of(*schema.dictionary);
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children)) text += layout_of(*child);
  return text;
}

}  // namespace

struct TableExporter::State {
  Exporter exporter;
  MissingRows rows;
  bool can_come_again;
  /// Of the earlier batches, or empty.
  std::string layout = {};
  /// Those that have been tried, so that batches which no one schema suits end in an error.
  std::set<std::string> tried = {};
};

TableExporter::TableExporter(Destination destination, ArrowOptions options, bool can_come_again)
    : state_(std::make_unique<State>(State{Exporter(destination, std::move(options), !can_come_again),
                                           MissingRows(!can_come_again), can_come_again})) {}

TableExporter::~TableExporter() = default;

void TableExporter::next(const Array& rows, ArrowSchema* schema, ArrowArray* array) {
  const Call call("to_arrow", rows);
  Content content = call.array();
  Notes notes;
  if (content.option() != nullptr && is_table(content.option()->content))
    content = state_->rows.as_table(content, notes);
  state_->exporter.root(is_table(content) ? content : as_column(content), std::move(notes), true, *schema, *array);
  const std::string layout = layout_of(*schema);
  const std::string earlier = std::exchange(state_->layout, layout);
  if (earlier.empty() || earlier == layout || !state_->can_come_again || !state_->tried.insert(earlier).second) return;
  state_->layout.clear();
  SchemaOwner::release_if_held(*schema);
  ArrayOwner::release_if_held(*array);
  throw StartAgain();
}

Column to_column(const Array& array, Notes& notes) {
  return Exporter(Destination::arrow, {}, false).column_of(Call("to_arrow", array).array(), notes);
}

void to_arrow(const Array& array, ArrowSchema* schema, ArrowArray* out, bool as_table, const ArrowOptions& options) {
  // to_parquet() of files.hpp writes this table.
  if (as_table) return TableExporter(Destination::parquet, options).next(array, schema, out);
  const Call call("to_arrow", array);
  const Record* record = call.array().record();
  const bool is_ambiguous = record != nullptr && record->names == std::vector<std::string>{""};
  Exporter(Destination::arrow, options, false)
      .root(is_ambiguous ? as_column(call[0]) : call[0], {}, false, *schema, *out);
}

}  // namespace serrate
