// Writes numbers, strings and the nodes above them from their host columns, and any other item from its Value.
#include "io/json/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>

#include "base/cancellation.hpp"
#include "base/tasks.hpp"
#include "base/text.hpp"
#include "layout/host_content.hpp"
#include "layout/logical/labels.hpp"
#include "layout/stored/rows.hpp"
#include "layout/value_text.hpp"
#include "ops/call.hpp"
#include "runtime/device/backend_name.hpp"

namespace serrate {
namespace {

using std::int64_t;

// Copied to the host at once.
constexpr int64_t kSliceRows = 1 << 16;
// Read from files at once. A row group that a slice cuts is read for both sides, so this spans a few groups.
constexpr int64_t kStoredRows = 1 << 20;
// One task's share, which makes a few hundred kilobytes of text.
constexpr int64_t kTaskItems = 1 << 15;

// Whether the node's parameters leave its items as the plain values that its buffers hold.
bool is_plain(const Content& node) {
  return std::ranges::all_of(without_labels(node.parameters()).entries(), [](const auto& entry) {
    return entry.first == "__record__" || entry.first == "__doc__" || entry.first == "__categorical__" ||
           (entry.first == "__array__" && entry.second == "\"string\"");
  });
}

bool is_character(const Content& node) {
  const std::string kind = node.parameters().text("__array__");
  return kind == "char" || kind == "byte";
}

bool is_stored(const Content& node) {
  return stored_rows(node) != nullptr || (node.record() != nullptr && std::ranges::any_of(node.children(), is_stored));
}

// An option with nothing missing is written as its content.
const HostContent& past_full_option(const HostContent& host) {
  const bool is_full = host.like.option() != nullptr && is_plain(host.like) && host.children[0].length == host.length;
  return is_full ? host.children[0] : host;
}

/// A node on the host, ready for any thread to write any of its items.
struct Column {
  enum class Kind { boolean, integer, natural, float16, float32, float64, string, list, tuple, record, choice, other };

  static Kind kind_of(const Content& node) {
    if (!is_plain(node) || node.unknown() != nullptr) return Kind::other;
    if (node.is_string()) return Kind::string;
    if (const List* list = node.list()) return is_character(list->content) ? Kind::other : Kind::list;
    if (const Record* record = node.record()) return record->is_tuple ? Kind::tuple : Kind::record;
    if (node.primitive() == nullptr) return Kind::choice;
    const Dtype& dtype = node.primitive()->dtype;
    if (dtype.family != Dtype::Family::real) return Kind::other;
    if (dtype.is_bool()) return Kind::boolean;
    if (dtype.storage == SERRATE_FLOAT64) return Kind::float64;
    if (dtype.is_float()) return dtype.storage == SERRATE_FLOAT32 ? Kind::float32 : Kind::float16;
    return dtype.is_unsigned() ? Kind::natural : Kind::integer;
  }

  Column(const HostContent& content, int spaces)
      : host(past_full_option(content)), kind(kind_of(host.like)), items(host.length) {
    if (kind == Kind::other) {
      values = to_values(host);
      return;
    }
    for (const HostContent& child : host.children) {
      items += kind == Kind::string ? child.length / 8 : children.emplace_back(child, spaces).items;
    }
    if (const List* list = host.like.list()) size = list->lists->size();
    if (kind == Kind::record) {
      for (const std::string& name : host.like.record()->names)
        keys.push_back(quote(name) + ':' + std::string(spaces, ' '));
    }
    if (kind == Kind::choice) {
      is_option = host.like.option() != nullptr;
      ranks.reserve(host.length);
      std::array<int64_t, kMostBranches> seen{};
      for (int64_t i = 0; i < host.length; ++i) ranks.push_back(seen[host.items.as<std::uint8_t>()[i]]++);
    }
  }

  int64_t offset(int64_t list) const { return size ? list * *size : host.items.as<int64_t>()[list]; }
  std::uint64_t word(int64_t index) const { return sdk::load_word(host.items.data.get(), host.items.dtype, index); }

  const HostContent& host;
  Kind kind;
  /// In this node and below it.
  int64_t items;
  std::vector<Column> children;
  /// Of regular lists.
  std::optional<int64_t> size;
  /// Of a record, each with its colon.
  std::vector<std::string> keys;
  /// A choice is an option or a union. An item's rank is its index in the child that holds it.
  bool is_option = false;
  std::vector<int64_t> ranks;
  /// Of any other kind.
  Value::List values;
};

class Writer {
 public:
  Writer(const JsonWriteOptions& options, std::string& text)
      : options_(options), indent_(options.line_end ? std::nullopt : options.num_indent_spaces), text_(text) {}

  /// `rank` rows have come before it.
  void write_row(const Column& rows, int64_t index, int64_t rank) {
    if (!options_.line_end) begin_item(rank, '[', 0);
    write(rows, index, 1);
    if (options_.line_end) text_ += *options_.line_end;
  }

  void end_items(int64_t count, const char* brackets, std::size_t depth) {
    count == 0 ? text_.push_back(brackets[0]) : begin_line(depth);
    text_ += brackets[1];
  }

  void write(const Column& column, int64_t index, std::size_t depth) {
    switch (column.kind) {
      case Column::Kind::boolean:
        return write_text(column.word(index) != 0 ? "true" : "false");
      case Column::Kind::integer:
        return write_integer(static_cast<int64_t>(column.word(index)));
      case Column::Kind::natural:
        return write_integer(column.word(index));
      case Column::Kind::float32:
        return write_float(column.host.items.as<float>()[index]);
      case Column::Kind::float16:
        return write_float(sdk::from_word<float>(column.word(index)));
      case Column::Kind::float64:
        return write_float(column.host.items.as<double>()[index]);
      case Column::Kind::string: {
        const char* bytes = column.host.children[0].items.as<char>();
        return append_quoted(text_, {bytes + column.offset(index), bytes + column.offset(index + 1)});
      }
      case Column::Kind::list: {
        const int64_t first = column.offset(index);
        return write_each(column.offset(index + 1) - first, "[]", depth, [&](int64_t k) {
          check_cancelled();
          write(column.children[0], first + k, depth + 1);
        });
      }
      case Column::Kind::tuple:
        return write_each(std::ssize(column.children), "[]", depth,
                          [&](int64_t k) { write(column.children[k], index, depth + 1); });
      case Column::Kind::record:
        return write_each(std::ssize(column.children), "{}", depth, [&](int64_t k) {
          text_ += column.keys[k];
          write(column.children[k], index, depth + 1);
        });
      case Column::Kind::choice: {
        const std::uint8_t flag = column.host.items.as<std::uint8_t>()[index];
        if (column.is_option && flag == 0) return write_text("null");
        return write(column.children[column.is_option ? 0 : flag], column.ranks[index], depth);
      }
      case Column::Kind::other:
        return write(column.values[index], depth);
    }
  }

  // What a callback gave is not passed to a callback again, which might never end.
  void write(const Value& value, std::size_t depth = 0, bool converts = true) {
    check_cancelled();
    const auto write_items = [&](const auto& items) {
      write_each(std::ssize(items), "[]", depth, [&](int64_t k) { write(items[k], depth + 1, converts); });
    };
    if (const auto* list = value.get_if<Value::List>()) return write_items(*list);
    if (const auto* tuple = value.get_if<Value::Tuple>()) return write_items(tuple->items);
    if (const auto* record = value.get_if<Value::Record>()) {
      return write_each(std::ssize(*record), "{}", depth, [&](int64_t k) {
        append_quoted(text_, (*record)[k].first);
        punctuate(':');
        write((*record)[k].second, depth + 1, converts);
      });
    }
    if (const auto* convert = converts ? converter_for(value) : nullptr) return write((*convert)(value), depth, false);
    if (const auto* number = value.get_if<std::complex<double>>()) {
      const auto names = options_.spellings.complex_record_fields.value_or(std::pair("real", "imag"));
      return write(Value::Record{{names.first, number->real()}, {names.second, number->imag()}}, depth);
    }
    if (const auto* bytes = value.get_if<Value::Bytes>()) {
      return write_items(std::span(reinterpret_cast<const unsigned char*>(bytes->data.data()), bytes->data.size()));
    }
    if (const auto* real = value.get_if<double>()) return write_float(*real);
    write_json(value, text_);
  }

 private:
  const std::function<Value(const Value&)>* converter_for(const Value& value) const {
    const bool is_bytes = value.get_if<Value::Bytes>() != nullptr;
    if (is_bytes && options_.convert_bytes) return &options_.convert_bytes;
    const bool is_other =
        is_bytes || value.get_if<Value::Time>() != nullptr ||
        (value.get_if<std::complex<double>>() != nullptr && !options_.spellings.complex_record_fields);
    return is_other && options_.convert_other ? &options_.convert_other : nullptr;
  }

  void write_text(std::string_view text) { text_ += text; }

  template <class Integer>
  void write_integer(Integer value) {
    const fmt::format_int digits(value);
    text_.append(digits.data(), digits.size());
  }

  void write_float(double value) {
    if (std::isfinite(value)) return append_float(text_, value);
    const JsonSpellings& words = options_.spellings;
    const auto& word = std::isnan(value) ? words.nan_string : value > 0 ? words.posinf_string : words.neginf_string;
    append_quoted(text_, word ? *word : float_text(value));
  }

  void punctuate(char mark) {
    text_ += mark;
    for (int k = 0; k < options_.num_readability_spaces; ++k) text_ += ' ';
  }

  void begin_line(std::size_t depth) {
    if (indent_) text_.append("\n").append(depth * *indent_, ' ');
  }

  void begin_item(int64_t rank, char bracket, std::size_t depth) {
    rank == 0 ? text_.push_back(bracket) : punctuate(',');
    begin_line(depth + 1);
  }

  template <class Write>
  void write_each(int64_t count, const char* brackets, std::size_t depth, const Write& write_one) {
    for (int64_t k = 0; k < count; ++k) {
      begin_item(k, brackets[0], depth);
      write_one(k);
    }
    end_items(count, brackets, depth);
  }

  const JsonWriteOptions& options_;
  std::optional<int> indent_;
  std::string& text_;
};

}  // namespace

void JsonRowWriter::add_rows(const Array& rows) {
  const int64_t length = rows.length();
  if (length <= kSliceRows) return add_slice(rows);
  const bool is_in_files = is_stored(Call("to_list", rows)[0]);
  for (int64_t start = 0; start < length; start += kStoredRows) {
    Array some = rows[Range{start, start + kStoredRows}];
    if (is_in_files) some = materialize(some);
    for (int64_t first = 0; first < some.length(); first += kSliceRows)
      add_slice(some[Range{first, first + kSliceRows}]);
  }
}

void JsonRowWriter::add_slice(const Array& rows) {
  const HostContent host = to_host(Call("to_list", rows)[0]);
  const Column column(host, options_.num_readability_spaces);
  // Callbacks are called in order, on this thread.
  const bool has_callbacks = options_.convert_bytes || options_.convert_other;
  const ThreadCount threads(has_callbacks ? 1 : parse_backend_name(rows.backend().name()).threads);
  const int64_t task_rows = 1 + host.length / (1 + column.items / kTaskItems);
  // Some texts are written out while the next are made.
  std::vector<std::string> texts(ThreadCount::current()), made(texts.size());
  int count_made = 0;
  const auto write_made = [&] { std::ranges::for_each(std::span(made).first(count_made), std::cref(sink_)); };
  for (int64_t start = 0; start < host.length; start += task_rows * std::ssize(texts)) {
    const auto tasks = static_cast<int>(std::min(std::ssize(texts), (host.length - start - 1) / task_rows + 1));
    const auto make = [&](int task) {
      // On this thread's stack, since neighbours in the vector share a cache line.
      std::string text = std::move(texts[task]);
      text.clear();
      Writer writer(options_, text);
      const int64_t first = start + task * task_rows;
      for (int64_t row = first; row < std::min(first + task_rows, host.length); ++row) {
        writer.write_row(column, row, rows_written_ + row);
      }
      texts[task] = std::move(text);
    };
    Tasks making(tasks, make, TaskKind::needed);
    write_made();
    making.finish();
    made.swap(texts);
    count_made = tasks;
  }
  write_made();
  rows_written_ += host.length;
}

void JsonRowWriter::finish() {
  if (options_.line_end) return;
  std::string text;
  Writer(options_, text).end_items(rows_written_, "[]", 0);
  sink_(text);
}

void write_json(const Array& array, const JsonWriteOptions& options, const TextSink& sink) {
  if (options.num_indent_spaces.value_or(0) < 0 || options.num_readability_spaces < 0) {
    throw Error(ErrorKind::value, "to_json: a number of spaces cannot be negative");
  }
  // An array of characters is one string.
  if (array.is_scalar() || is_character(Call("to_list", array)[0])) {
    std::string text;
    Writer(options, text).write(array.to_list());
    return sink(text.append(options.line_end.value_or("")));
  }
  JsonRowWriter writer(options, sink);
  writer.add_rows(array);
  writer.finish();
}

std::string to_json(const Array& array, const JsonWriteOptions& options) {
  std::string text;
  write_json(array, options, [&text](std::string_view piece) { text += piece; });
  return text;
}

std::string to_json(const Array& array, bool line_delimited) {
  return to_json(array, line_delimited ? JsonWriteOptions{.line_end = "\n"} : JsonWriteOptions{});
}

}  // namespace serrate
